import { withoutSecrets } from "../model/saved/reply-body.js";
import type { ReplyLog } from "../store/reply-log.js";
import type { RunWriter } from "../store/run-writer.js";
import { callersSecrets } from "./cache.js";
import type { CallScope } from "./call-scope.js";
import type { CheckedRun } from "./options.js";

export function openReplyLog(writer: RunWriter, scope: CallScope, options: CheckedRun): ReplyLog {
  // A worker has taken out the keys that it knows, but it does not know those of a model call that it relays.
  const secrets = callersSecrets(options, scope.settings);
  return writer.openReplies({
    maxBytes: scope.backend.limits.maxSavedReplyBytes,
    clean: (body) => withoutSecrets(body, secrets),
    onNotice: scope.emitNotice,
  });
}
