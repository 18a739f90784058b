import { RollpoolError } from "../../core/errors.js";
import type { EnvSpec } from "../../env/definition.js";
import type { Member, MembersRequest, PlayRowRequest } from "../../records/group-request.js";
import { agentDriver } from "./agent.js";
import { completionDriver } from "./completion.js";
import type { Driver } from "./driver.js";
import { policyDriver } from "./policy.js";
import { repeatDriver } from "./repeat.js";
import { replayDriver } from "./replay.js";
import { savedDriver } from "./saved.js";

/** Returns the driver for one member of a request of this kind. */
export function chooseDriver(kind: (PlayRowRequest | MembersRequest)["kind"], member: Member, spec: EnvSpec): Driver {
  switch (kind) {
    case "play_row":
    case "play":
      return spec.agent ? agentDriver(spec.agent) : policyDriver;
    case "score":
      return completionDriver(member.completion ?? refuse(kind, "completion"));
    case "rescore": {
      const { result, replay } = member.saved ?? refuse(kind, "saved rollout");
      if (replay && !spec.agent) return replayDriver(result);
      // Most agents' own loops cannot be replayed.
      return replay && spec.repeatsAgent ? repeatDriver(result, { isRescoring: true }) : savedDriver(result);
    }
  }
}

function refuse(kind: string, missing: string): never {
  throw new RollpoolError("PROTOCOL_ERROR", `A request to ${kind} a group needs a ${missing} for each rollout.`);
}
