//go:build unix

package budget_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/adapter/pi"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func serveModel(t *testing.T, steps ...mockmodel.Step) (url string) {
	router := &mockmodel.Step{Text: `{"complexity_reasoning":"x","complexity_score":1}`}
	server := httptest.NewServer(mockmodel.NewServer(mockmodel.Script{Steps: steps, Side: router}))
	t.Cleanup(server.Close)
	return server.URL
}

// queryCLI runs a pinned CLI with placeholder keys and no network, and returns its standard output and error.
func queryCLI(t *testing.T, name, stdin string, args ...string) (stdout, stderr string) {
	t.Helper()
	url := serveModel(t, mockmodel.Step{Text: "Unused."})
	cmd := exec.CommandContext(t.Context(), clitest.Find(t, name), args...)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(stdin)
	cmd.Env = []string{
		"HOME=" + cmd.Dir, "PATH=" + clitest.Path(t), "HTTPS_PROXY=" + url, "HTTP_PROXY=" + url, "NO_PROXY=127.0.0.1", "ANTHROPIC_BASE_URL=" + url,
		"ANTHROPIC_API_KEY=" + clitest.Key, "OPENAI_API_KEY=" + clitest.Key, "GEMINI_API_KEY=" + clitest.Key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "PI_OFFLINE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "npm_config_offline=true",
	}
	var output, diagnostics strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &diagnostics
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v: %s", name, err, &diagnostics)
	}
	return output.String(), diagnostics.String()
}

// findNames returns the first group of each match of pattern.
func findNames(text, pattern string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func listClaudeModels(t *testing.T) []string {
	const initialize = `{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}` + "\n"
	output, _ := queryCLI(t, "claude", initialize, "--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")
	var reply struct {
		Response struct {
			Response struct {
				Models []struct{ Value, ResolvedModel string }
			}
		}
	}
	requireNoError(t, json.NewDecoder(strings.NewReader(output)).Decode(&reply))
	var names []string
	estimateCall := newEstimator(t)
	for _, m := range reply.Response.Response.Models {
		testenv.Equal(t, "the price of "+m.Value, estimateCall("anthropic", m.Value, sampleTokens), estimateCall("anthropic", m.ResolvedModel, sampleTokens))
		names = append(names, m.Value, m.ResolvedModel)
	}
	return names
}

func listCodexModels(t *testing.T) []string {
	output, _ := queryCLI(t, "codex", "", "debug", "models", "--bundled")
	return findNames(output, `"slug": ?"([^"]+)"`)
}

// listGeminiModels reads the model and alias constants of the CLI, which has no command that lists them.
func listGeminiModels(t *testing.T) (names []string) {
	bundle := filepath.Dir(testenv.Must(filepath.EvalSymlinks(clitest.Find(t, "gemini")))(t))
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(bundle, "*.js")))(t) {
		for line := range strings.Lines(string(testenv.Must(os.ReadFile(file))(t))) {
			if strings.HasPrefix(line, "var ") && strings.Contains(line, "_MODEL") {
				names = append(names, findNames(line, `^var \w*(?:GEMINI|GEMMA_4)\w*_MODEL\w* = "(.+)";`)...)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "none" || strings.Contains(name, "embedding") })
}

func listPiModels(t *testing.T) []string {
	_, table := queryCLI(t, "pi", "", "--list-models")
	return findNames(table, `(?m)^(?:anthropic|openai|google) +(\S+)`)
}

// listOpenCodeModels leaves out the models that do not answer in text.
func listOpenCodeModels(t *testing.T) []string {
	output, _ := queryCLI(t, "opencode", "", "models", "--pure")
	otherModality := regexp.MustCompile(`image|embedding|tts|live|realtime|omni|lyria|veo|deep-research`)
	return slices.DeleteFunc(findNames(output, `(?m)^((?:anthropic|openai|google)/\S+)`), otherModality.MatchString)
}

func TestEveryModelThatAPinnedCLIListsIsPriced(t *testing.T) {
	for program, cli := range map[string]struct {
		provider   string
		listModels func(*testing.T) []string
	}{
		"claude": {"anthropic", listClaudeModels}, "codex": {"openai", listCodexModels}, "gemini": {"google", listGeminiModels},
		"pi": {"pi", listPiModels}, "opencode": {"opencode", listOpenCodeModels},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			models := slices.Compact(slices.Sorted(slices.Values(cli.listModels(t))))
			t.Logf("%d names", len(models))
			if len(models) < 5 {
				t.Fatalf("the CLI listed only %q", models)
			}
			estimateCall := newEstimator(t)
			priced := func(model string) bool { return estimateCall(cli.provider, model, sampleTokens).Unpriced == 0 }
			if unpriced := slices.DeleteFunc(models, priced); len(unpriced) > 0 {
				t.Errorf("prices.json lacks %q", unpriced)
			}
		})
	}
}

// runCLI runs an agent once, and returns the run's usage and its ledger lines.
func runCLI(t *testing.T, a adapter.Adapter, adapterType string, config json.RawMessage) (budget.Amounts, []budget.Cost) {
	t.Helper()
	kit := pt.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{a}})
	worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterType: adapterType, AdapterConfig: config}, nil)
	testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, heartbeat.Request{}))(t)
	kit.Settle()
	run := kit.RunsOf(worker)[0]
	if run.Status != heartbeat.Succeeded {
		t.Fatalf("run = %+v", run)
	}
	return run.Usage, testenv.Must(kit.Budgets.Costs(kit.Ctx, budget.Query{CompanyID: kit.Company.ID}))(t)
}

func TestDefaultModelOfACLIIsPriced(t *testing.T) {
	assertPriced := func(t *testing.T, a adapter.Adapter, adapterType string, config json.RawMessage) {
		usage, lines := runCLI(t, a, adapterType, config)
		if usage.Spend == 0 || slices.ContainsFunc(lines, func(c budget.Cost) bool { return c.Unpriced != 0 }) {
			t.Errorf("ledger = %+v", lines)
		}
	}
	t.Run("codex", func(t *testing.T) {
		url := serveModel(t, mockmodel.Step{Text: "Done."})
		assertPriced(t, codex.New(), codex.Type, adapter.JSON(codex.Config{Settings: clitest.Settings(t, "codex", url, "OPENAI_API_KEY", clitest.Key), BaseURL: url + "/v1"}))
	})
	t.Run("gemini", func(t *testing.T) {
		url := serveModel(t, mockmodel.Step{Text: "Done."})
		assertPriced(t, gemini.New(), gemini.Type, adapter.JSON(gemini.Config{Settings: clitest.Settings(t, "gemini", url, "GEMINI_API_KEY", clitest.Key), BaseURL: url}))
	})
}

// The estimate of the streamed call must equal the bill that replaces it.
func TestSurchargesAgreeWithClaudeCode(t *testing.T) {
	for _, model := range []string{"sonnet", "haiku"} {
		t.Run(model, func(t *testing.T) {
			usage := &mockmodel.Usage{Input: 90_000, CacheRead: 20_000, CacheWrite: 30_000, LongCacheWrite: 20_000, Output: 1000}
			cfg, _ := clitest.Claude(t, mockmodel.Step{Text: "Done.", Usage: usage})
			cfg.Model = model
			billed, lines := runCLI(t, claude.New(), claude.Type, adapter.JSON(cfg))
			testenv.Equal(t, "the estimate that remains", billed.Estimated, 0)
			testenv.Equal(t, "the first estimate", lines[len(lines)-1].Estimated, billed.Spend)
		})
	}
}

func TestClaudeCodeIsChargedOnlyForItsOverageCalls(t *testing.T) {
	const header = "anthropic-ratelimit-unified-"
	withinLimit := map[string]string{header + "status": "allowed"}
	overLimit := map[string]string{header + "status": "rejected", header + "reset": "4102444800", header + "overage-status": "allowed"}
	cfg, _ := clitest.Claude(t,
		mockmodel.Step{Shell: "true", Headers: withinLimit, Usage: &mockmodel.Usage{Input: 1000}},
		mockmodel.Step{Shell: "true", Headers: overLimit, Usage: &mockmodel.Usage{Input: 10_000}},
		mockmodel.Step{Shell: "true", Headers: overLimit, Usage: &mockmodel.Usage{Input: 20_000}},
		mockmodel.Step{Text: "Done.", Headers: withinLimit, Usage: &mockmodel.Usage{Input: 50_000}},
	)
	delete(cfg.Env, "ANTHROPIC_API_KEY")
	cfg.Env["CLAUDE_CODE_OAUTH_TOKEN"] = adapter.EnvValue{Value: clitest.Key}
	usage, _ := runCLI(t, claude.New(), claude.Type, adapter.JSON(cfg))
	testenv.Equal(t, "usage", usage, budget.Amounts{Input: 81_000, Spend: 9 * cent, Estimated: 9 * cent})
}

func TestPiIsNotBilledAtAnotherModelsPrice(t *testing.T) {
	// Pi does not know Fable 5, which costs $10, and prices it as Opus 4.7, which costs $5.
	for model, expected := range map[string]budget.Amounts{
		"claude-fable-5":  {Tokens: core.Tokens{Input: 10_000}, Spend: 10 * cent, Estimated: 10 * cent},
		"claude-opus-4-7": {Tokens: core.Tokens{Input: 10_000}, Spend: 5 * cent},
	} {
		t.Run(model, func(t *testing.T) {
			url, agentDir := serveModel(t, mockmodel.Step{Text: "Done.", Usage: &mockmodel.Usage{Input: 10_000}}), t.TempDir()
			requireNoError(t, os.WriteFile(filepath.Join(agentDir, "models.json"), []byte(`{"providers":{"anthropic":{"baseUrl":"`+url+`"}}}`), 0o600))
			cfg := pi.Config{Settings: clitest.Settings(t, "pi", url, "ANTHROPIC_API_KEY", clitest.Key, "PI_CODING_AGENT_DIR", agentDir)}
			cfg.Model, cfg.Cwd = "anthropic/"+model, agentDir
			usage, _ := runCLI(t, pi.New(), pi.Type, adapter.JSON(cfg))
			testenv.Equal(t, "usage", usage, expected)
		})
	}
}
