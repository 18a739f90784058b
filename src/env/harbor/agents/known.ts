// The agents that are known by name. To add one, add its entry here and its script to test/containers/real-agents.test.ts.
import { type AgentData, INSIDE } from "./agent.js";

interface KnownAgent {
  version: string;
  /** `arch` is Node's name for the processor, which npm's packages use too. */
  data(version: string, arch: string): AgentData;
}

const MODULES = `${INSIDE.install}/npm/node_modules`;

/**
 * On the command line, the instruction would have a length limit, and would match the agent's own `pkill -f`.
 * The agent ends with an exception at every limit, and colouring its traceback takes many seconds.
 */
const START_MINI = `import sys
from minisweagent.run.mini import app
app.pretty_exceptions_enable = False
app([*sys.argv[1:], "--task=" + sys.stdin.read()])`;

const CODEX_SETTINGS = `model_provider = "rollpool"
web_search = "disabled"
# A login shell would lose the PATH that the image sets.
allow_login_shell = false
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.rollpool]
name = "rollpool"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`;

const OPENCODE_SETTINGS = JSON.stringify({
  share: "disabled",
  permission: "allow",
  small_model: "rollpool/policy",
  enabled_providers: ["rollpool"],
  // A title would cost each rollout a model call.
  agent: { title: { disable: true } },
  provider: {
    rollpool: {
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: "$OPENAI_BASE_URL", apiKey: "{env:OPENAI_API_KEY}" },
      models: { policy: { id: "{env:AGENT_MODEL}", modalities: { input: ["text", "image"], output: ["text"] } } },
    },
  },
});

export const KNOWN_AGENTS = new Map<string, KnownAgent>();

KNOWN_AGENTS.set("mini-swe-agent", {
  version: "2.4.6",
  data: (version) => ({
    pip: [`mini-swe-agent==${version}`, "litellm==1.115.1"],
    command: `"$AGENT_BIN/python" -I -c '${START_MINI}' --yolo --exit-immediately --cost-limit=0 --model="openai/$AGENT_MODEL"`,
    env: {
      MSWEA_GLOBAL_CONFIG_DIR: "$AGENT_HOME",
      MSWEA_CONFIGURED: "true",
      MSWEA_COST_TRACKING: "ignore_errors",
      // The rollout retries failed calls itself, and the agent would retry even the turn limit for minutes.
      MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT: "1",
      LITELLM_LOCAL_MODEL_COST_MAP: "True",
    },
  }),
});

KNOWN_AGENTS.set("codex", {
  version: "0.177.4",
  data: (version) => ({
    npm: [`@openai/codex@${version}`],
    command: `"$AGENT_BIN/codex" exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --model="$AGENT_MODEL" -`,
    env: { CODEX_HOME: "$AGENT_HOME" },
    files: { "config.toml": CODEX_SETTINGS },
  }),
});

KNOWN_AGENTS.set("opencode", {
  version: "1.19.5",
  data(version, arch) {
    const binary = arch === "x64" ? "opencode-linux-x64-baseline" : `opencode-linux-${arch}`;
    // Its search tools would otherwise download ripgrep when they are first used.
    const ripgrep = `@vscode/ripgrep-linux-${arch}`;
    return {
      npm: [`${binary}@${version}`, `${ripgrep}@1.18.0`],
      command: `PATH="$PATH:${MODULES}/${ripgrep}/bin" ${MODULES}/${binary}/bin/opencode run --model=rollpool/policy`,
      env: {
        OPENCODE_CONFIG: "$AGENT_HOME/opencode.json",
        XDG_CONFIG_HOME: "$AGENT_HOME/config",
        XDG_DATA_HOME: "$AGENT_HOME/data",
        XDG_STATE_HOME: "$AGENT_HOME/state",
        XDG_CACHE_HOME: "$AGENT_HOME/cache",
        OPENCODE_DISABLE_AUTOUPDATE: "1",
        OPENCODE_DISABLE_MODELS_FETCH: "1",
        OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
        OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      },
      files: { "opencode.json": OPENCODE_SETTINGS },
    };
  },
});

KNOWN_AGENTS.set("claude-code", {
  version: "2.1.358",
  data: (version, arch) => ({
    npm: [`@anthropic-ai/claude-code-linux-${arch}@${version}`],
    command: `${MODULES}/@anthropic-ai/claude-code-linux-${arch}/claude --print --dangerously-skip-permissions --disallowedTools=WebSearch`,
    env: {
      ANTHROPIC_MODEL: "$AGENT_MODEL",
      CLAUDE_CONFIG_DIR: "$AGENT_HOME",
      // Without this, it refuses to skip permissions as root.
      IS_SANDBOX: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_TELEMETRY: "1",
    },
  }),
});
