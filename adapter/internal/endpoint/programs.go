package endpoint

import "strings"

// providerPrefixes start the variables of the providers that OpenCode, Pi and Hermes can call.
const providerPrefixes = `ANTHROPIC OPENAI AZURE OPENROUTER GEMINI GOOGLE_GEMINI GOOGLE_GENERATIVE_AI GOOGLE_VERTEX OPENCODE XAI GROQ
	MISTRAL DEEPSEEK CEREBRAS FIREWORKS MINIMAX MOONSHOT KIMI ZAI ZHIPU GLM COPILOT OLLAMA LM LMSTUDIO `

// The rules of the built-in runtimes.
var (
	Claude = Rules{
		Prefixes:    strings.Fields("ANTHROPIC CLAUDE"),
		Options:     strings.Fields("--sdk-url"),
		FileOptions: strings.Fields("--settings --managed-settings"),
		Files: strings.Fields(`.claude/settings.json .claude/settings.local.json $HOME/.claude/settings.json $HOME/.claude.json
			$CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/.claude.json`),
	}
	Codex = Rules{
		Prefixes: strings.Fields("OPENAI CODEX CHATGPT"),
		Options:  strings.Fields("--oss --local-provider --remote"),
		Files:    strings.Fields(".codex/config.toml $HOME/.codex/*.toml $HOME/.codex/.env"),
	}
	Gemini = Rules{
		Prefixes: strings.Fields("GEMINI GOOGLE_GEMINI GOOGLE_VERTEX CODE_ASSIST"),
		Files: strings.Fields(`.env .gemini/.env .gemini/settings.json $HOME/.env $HOME/.gemini/.env $HOME/.gemini/settings.json
			$GEMINI_CLI_SYSTEM_SETTINGS_PATH $GEMINI_CLI_SYSTEM_DEFAULTS_PATH`),
	}
	OpenCode = Rules{
		Prefixes:  strings.Fields(providerPrefixes),
		Options:   strings.Fields("--attach"),
		Variables: strings.Fields("OPENCODE_CONFIG_CONTENT"),
		Files: strings.Fields(`opencode.json opencode.jsonc .opencode/opencode.json* $HOME/.opencode/opencode.json*
			$HOME/.config/opencode/opencode.json* $HOME/.config/opencode/config.json
			$XDG_CONFIG_HOME/opencode/opencode.json* $XDG_CONFIG_HOME/opencode/config.json
			$OPENCODE_CONFIG $OPENCODE_CONFIG_DIR/opencode.json* $OPENCODE_MODELS_PATH`),
	}
	Pi = Rules{
		Prefixes:    strings.Fields(providerPrefixes),
		FileOptions: strings.Fields("--extension -e"),
		Files: strings.Fields(`$HOME/.pi/agent/models.json $HOME/.pi/agent/extensions/*.?s $HOME/.pi/agent/extensions/*/index.?s
			$PI_CODING_AGENT_DIR/models.json $PI_CODING_AGENT_DIR/extensions/*.?s $PI_CODING_AGENT_DIR/extensions/*/index.?s
			.pi/extensions/*.?s .pi/extensions/*/index.?s`),
	}
	Hermes = Rules{
		Prefixes:       strings.Fields(providerPrefixes + "HERMES NOUS CUSTOM"),
		Files:          strings.Fields("$HOME/.hermes/.env $HERMES_HOME/.env $HERMES_HOME/config.yaml"),
		RelocatedFiles: strings.Fields("$HOME/.hermes/config.yaml"), // the adapter rewrites the one in the agent's home
	}
	// Unknown is for a program that may be any of these.
	Unknown = Rules{Prefixes: strings.Fields(providerPrefixes + "CLAUDE CODEX")}
	Cursor  = Rules{Prefixes: strings.Fields("CURSOR"), Options: strings.Fields("-e")}
)
