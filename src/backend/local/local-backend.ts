import { Abort } from "../../core/abort.js";
import { cancelled, closed, failedBecause, RollpoolError, readDifferently, wrapError } from "../../core/errors.js";
import { checkSize, type Limits, tooManyGroups } from "../../core/limits.js";
import { Datasets } from "../../dataset/datasets.js";
import type { BuildWatch } from "../../dataset/source.js";
import type { LoadedEnv } from "../../env/load.js";
import { specFor } from "../../env/sources.js";
import { Connections } from "../../model/connections.js";
import { socketsPerProcess } from "../../model/open-files.js";
import { GroupReplies, ReplySaver } from "../../model/saved/group-replies.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import { type Call, secretsOf } from "../../records/call.js";
import { type Capabilities, LOCAL_CAPABILITIES } from "../../records/capabilities.js";
import { type GroupRequest, groupOf, type Member, type PlayRowRequest } from "../../records/group-request.js";
import type { ReplyUpdate } from "../../records/saved-replies.js";
import type { DescribeRequest, Description, OnDescribeProgress } from "../../records/selection.js";
import { groupWithImages } from "../../records/shared-images.js";
import { ModelDirectory } from "../../rollout/call-models.js";
import { EventLoopMonitor } from "../../rollout/deadline.js";
import type { ExitGate } from "../../rollout/exit-gate.js";
import { recordError } from "../../rollout/failure.js";
import { runGroup } from "../../rollout/group.js";
import type { GroupScope } from "../../rollout/group-scope.js";
import type { StallWatch } from "../../rollout/hook-timer.js";
import { runResumedGroup } from "../../rollout/resumed-group.js";
import { LocalSession } from "../../rollout/session.js";
import type { StrayErrors } from "../../rollout/strays/stray-errors.js";
import { OverriddenCalls } from "./overridden-calls.js";
import { SessionRows } from "./session-rows.js";
import { VersionWatch } from "./version-watch.js";

interface LocalOptions {
  limits: Limits;
  workerId: string;
  /** Is called when a dataset build becomes, or stops being, the only thing that can keep the event loop busy. */
  onBuilding?: (building: boolean) => void;
  stallWatch?: StallWatch;
  /** These two come from whoever owns the process. */
  strays?: StrayErrors;
  exitGate?: ExitGate;
  /** Takes the replies that a request saves, in place of its caller. If it is urgent, they must leave before it returns. */
  onReplies?: (requestId: string, update: ReplyUpdate, isUrgent: boolean) => void;
}

/** A page of rows ends once it has this many characters. */
const PAGE_LENGTH = 2 ** 20;

/** Runs one environment on this event loop: in the caller's process, or in a worker. */
export class LocalBackend implements Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  readonly capabilities: Capabilities = new Set(LOCAL_CAPABILITIES);
  readonly #env: LoadedEnv;
  readonly #options: LocalOptions;
  readonly #connections: Connections;
  readonly #models: ModelDirectory;
  readonly #overridden = new OverriddenCalls();
  readonly #datasets: Datasets;
  readonly #loop: EventLoopMonitor;
  readonly #requests = new Map<string, { abort: Abort; settled: Promise<unknown> }>();
  readonly #sessions = new Map<string, { session: LocalSession; call: Call }>();
  readonly #sessionRows: SessionRows;
  readonly #replySaver = new ReplySaver();
  /** By the id of each feed's call. */
  readonly #versionWatches = new Map<string, VersionWatch>();
  #buildsRunning = 0;
  /** What `onBuilding` was last told. */
  #reportedBuilding = false;
  #closing: Promise<void> | undefined;

  constructor(env: LoadedEnv, options: LocalOptions) {
    this.info = env.info;
    this.limits = options.limits;
    this.#env = env;
    this.#options = options;
    this.#loop = new EventLoopMonitor(options.stallWatch);
    this.#connections = new Connections(this.limits);
    this.#models = new ModelDirectory(this.limits, this.#connections);
    this.#datasets = new Datasets(env.spec, this.limits, this.#watchBuild);
    this.#sessionRows = new SessionRows(this.#datasets);
    const isOnlyBuilding = (): boolean => this.#buildsRunning > 0 && this.#loop.groups === 0;
    options.strays?.watch({ secrets: env.secrets, isOnlyBuilding });
  }

  buildDatasets(): Promise<void> {
    return this.#datasets.buildAll();
  }

  maxSockets(): number {
    return socketsPerProcess();
  }

  describe(requestId: string, request: DescribeRequest, onProgress?: OnDescribeProgress): Promise<Description> {
    return this.#serve(requestId, (abort) => abort.race(this.#datasets.describe(request, onProgress)));
  }

  getRows(requestId: string, call: Call, offset: number): Promise<string> {
    return this.#serve(requestId, async (abort) => {
      const rows: string[] = [];
      const pageLength = Math.min(PAGE_LENGTH, this.limits.maxFrameBytes / 8);
      const rowCount = call.settings.selection?.count ?? 0;
      let length = 0;
      for (let position = offset; position < rowCount && length < pageLength; position++) {
        const { row } = await abort.race(this.#datasets.row(call, position));
        const text = JSON.stringify(row);
        length += text.length;
        rows.push(text);
      }
      const page = `[${rows.join(",")}]`;
      checkSize(page, "A page of rows", this.limits, "maxFrameBytes");
      return page;
    });
  }

  runGroup(requestId: string, call: Call, request: GroupRequest, attempt = 1): Promise<Buffer> {
    return this.#serve(requestId, async (abort) => {
      const asked = request.kind === "fail" ? request.request : request;
      const watch = asked.kind === "play_row" ? this.#watchVersion(call, asked) : undefined;
      if (watch) await abort.race(watch.ready);
      const members: Member[] =
        asked.kind === "play_row"
          ? await abort.race(this.#membersOfRow(call, asked))
          : groupWithImages<Member>(JSON.parse(asked.members));
      const labels = { workerId: this.#options.workerId, attempt };
      const scope = this.#scope(call, members, abort, asked.kind === "play_row" ? asked.overrides : undefined);
      if (scope.spec.actors && !call.settings.reads_actors) {
        throw new RollpoolError(
          "PROTOCOL_ERROR",
          "This environment has several actors, whose results this client cannot read. Upgrade it.",
        );
      }
      scope.policyVersion = watch?.current;
      scope.replies = this.#repliesOf(requestId, call, request, attempt > 1);
      const run = (): Promise<Buffer> =>
        request.kind !== "fail" && request.earlier
          ? runResumedGroup(scope, members, request, labels)
          : runGroup(scope, members, request, labels);
      try {
        return await this.#whileRunning(run);
      } catch (thrown) {
        // However young the group is, a resumed run can use what it has paid for.
        scope.replies?.save();
        throw thrown;
      } finally {
        scope.replies?.close();
      }
    });
  }

  #watchVersion(call: Call, { policy_version }: PlayRowRequest): VersionWatch | undefined {
    if (policy_version === undefined) return undefined;
    const watch = this.#versionWatches.get(call.id) ?? new VersionWatch(call.caller);
    this.#versionWatches.set(call.id, watch);
    watch.raiseTo(policy_version);
    return watch;
  }

  /** Saves the replies that are still only in memory. For a worker that is about to exit. */
  saveReplies(): void {
    this.#replySaver.saveAll();
  }

  #repliesOf(requestId: string, call: Call, request: GroupRequest, isRetry: boolean): GroupReplies | undefined {
    const { onReplies } = this.#options;
    const { settings, caller } = call;
    if (!onReplies && !settings.keeps_replies) return undefined;
    const group = groupOf(request);
    return new GroupReplies(this.#replySaver, {
      name: `${settings.run_id}-${group}`,
      saved: request.replies ?? [],
      isRetry,
      maxFrameBytes: this.limits.maxFrameBytes,
      secrets: () => [...this.#env.secrets, ...secretsOf(settings)],
      save: (update) =>
        onReplies ? onReplies(requestId, update, isRetry) : caller.notify({ kind: "replies", group, update }),
    });
  }

  /** Keeps a session open for `step`, until it is cancelled. Rejects once it has been cleaned up. */
  holdSession(requestId: string, call: Call): Promise<never> {
    return this.#serve(requestId, async (abort) => {
      const defaultSplit = this.#env.spec.dataset ? "train" : "eval";
      const session = new LocalSession({
        limits: this.limits,
        findRow: ({ split = defaultSplit, index, source }) => abort.race(this.#sessionRows.get(split, index, source)),
        scopeFor: (row) => this.#scope(call, [row], new Abort()),
        whileRunning: (work) => this.#whileRunning(work),
      });
      this.#sessions.set(requestId, { session, call });
      await new Promise<void>((resolve) => abort.on(resolve));
      this.#sessions.delete(requestId);
      await session.close(abort.reason ?? closed());
      throw abort.reason;
    });
  }

  /** Takes a `SessionCommand` and gives a `SessionReply` or `{ error }`, as JSON. Never rejects. */
  async step(requestId: string, command: string): Promise<string> {
    const open = this.#sessions.get(requestId);
    try {
      if (!open) throw closed();
      const reply = JSON.stringify(await open.session.handle(JSON.parse(command)));
      checkSize(reply, "The step's result", this.limits, "maxFrameBytes");
      return reply;
    } catch (thrown) {
      const secrets = [...this.#env.secrets, ...(open ? secretsOf(open.call.settings) : [])];
      const { code, message } = recordError(wrapError(thrown, "ENV_ERROR", "The environment failed"), secrets);
      return JSON.stringify({ error: { name: "RollpoolError", code, message, stack: null, cause: null } });
    }
  }

  #scope(opened: Call, members: readonly Pick<Member, "row">[], abort: Abort, overrides?: string): GroupScope {
    const { strays, exitGate } = this.#options;
    strays?.addCall(opened);
    const call = this.#overridden.of(opened, overrides);
    const spec = specFor(this.#env.spec, members);
    const models = this.#models.of(call, spec);
    return {
      spec,
      settings: call.settings,
      caller: call.caller,
      models,
      limits: this.limits,
      secrets: [...this.#env.secrets, ...models.secrets],
      loop: this.#loop,
      strays,
      exitGate,
      abort,
    };
  }

  /** Counts a group or a session's command as running on this event loop for as long as `work` takes. */
  async #whileRunning<T>(work: () => Promise<T>): Promise<T> {
    this.#loop.enter();
    this.#reportBuilding();
    try {
      return await work();
    } finally {
      this.#loop.leave();
      this.#reportBuilding();
    }
  }

  /** Finds a request's row in this worker's dataset, and checks that it is the row that the caller means. */
  async #membersOfRow(call: Call, request: PlayRowRequest): Promise<Member[]> {
    const { group, position = group, hash, size, unique } = request;
    const found = await this.#datasets.row(call, position);
    if (found.hash !== hash) throw readDifferently();
    return new Array<Member>(size).fill({ position: group, row: found.row, hash, unique });
  }

  readonly #watchBuild: BuildWatch = async (work, whole) => {
    this.#buildsRunning++;
    this.#reportBuilding(whole);
    try {
      return await work();
    } finally {
      this.#buildsRunning--;
      this.#reportBuilding();
    }
  };

  /**
   * A pool gives a worker longer to answer while it builds a dataset. A reward that blocks the loop during a build
   * is still a stall, so while groups are running a build is reported only at its start.
   */
  #reportBuilding(starting = false): void {
    const building = this.#buildsRunning > 0 && (starting || this.#loop.groups === 0);
    if (building !== this.#reportedBuilding) this.#options.onBuilding?.(building);
    this.#reportedBuilding = building;
  }

  /** Runs a request, and keeps track of it until it settles so that `cancel` and `close` can abort it. */
  #serve<T>(requestId: string, work: (abort: Abort) => Promise<T>): Promise<T> {
    if (this.#closing) return Promise.reject(closed());
    if (this.#requests.size >= this.limits.maxPendingGroups) return Promise.reject(tooManyGroups(this.limits));
    const abort = new Abort();
    const result = work(abort);
    const forget = (): boolean => this.#requests.delete(requestId);
    this.#requests.set(requestId, { abort, settled: result.then(forget, forget) });
    return result;
  }

  cancel(requestId: string): void {
    this.#requests.get(requestId)?.abort.abort(cancelled());
  }

  release(call: Call): void {
    this.#datasets.release(call.id);
    this.#versionWatches.get(call.id)?.close();
    this.#versionWatches.delete(call.id);
    this.#options.strays?.removeCall(call);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const requests = [...this.#requests.values()];
    for (const { abort } of requests) abort.abort(closed());
    await Promise.all(requests.map(({ settled }) => settled));
    this.#datasets.close();
    await this.#connections.close();
    try {
      await this.#env.spec.close?.();
    } catch (thrown) {
      throw failedBecause("ENV_ERROR", "The environment's close hook failed", thrown);
    }
  }
}
