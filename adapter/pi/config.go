package pi

import (
	"context"
	"fmt"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
)

// Config is an agent's configuration. It needs a Model, as provider/model.
type Config struct {
	cli.Settings
	// Thinking is off, minimal, low, medium, high or xhigh. Empty means the CLI's default.
	Thinking string `json:"thinking,omitempty"`
	// BaseURL is an OpenAI-compatible server. Model is then the server's own name for the model.
	BaseURL string `json:"baseUrl,omitempty"`
}

const properties = `{
	"thinking": {"enum": ["", "off", "minimal", "low", "medium", "high", "xhigh"],
		"description": "How hard the model thinks. The default is the CLI's."},
	` + provider.Properties + `}`

const (
	agentDir    = ".pi/agent"
	dirVariable = "PI_CODING_AGENT_DIR"
	// settings turn off the model calls that compact a conversation, which Pi does not report.
	settings = `{"compaction":{"enabled":false}}`
	// models has Pi read the key from a variable. If that is unset, Pi sends its name.
	models = `{"providers":{%q:{"baseUrl":%s,"api":"openai-completions","apiKey":%q,"models":[{"id":%s}]}}}`
)

// writeInputFiles writes the CLI's instructions, skills and settings, and returns the arguments
// for them.
func (c Config) writeInputFiles(ctx context.Context, a *cli.Attempt) ([]string, error) {
	instructions, err := a.WriteScratch("instructions.md", []byte(a.Instructions))
	if err != nil {
		return nil, err
	}
	skills, err := a.Skills(ctx, "")
	if err != nil {
		return nil, err
	}
	if err := c.writeSettings(a); err != nil {
		return nil, err
	}
	args := []string{"--print", "--mode", "json", "--append-system-prompt", instructions, "--skill", skills}
	return cli.Option(args, "--thinking", c.Thinking), nil
}

func (c Config) writeSettings(a *cli.Attempt) error {
	if c.BaseURL == "" {
		_, err := a.WriteHome(agentDir+"/settings.json", []byte(settings))
		return err
	}
	if _, err := a.WriteScratch("settings.json", []byte(settings)); err != nil {
		return err
	}
	a.Env[dirVariable] = a.Scratch // another run may have another model
	_, err := a.WriteScratch("models.json", fmt.Appendf(nil, models, provider.Local, adapter.JSON(c.BaseURL), provider.LocalKey, adapter.JSON(c.Model)))
	return err
}
