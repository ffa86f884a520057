// Package conformance is the suite that an adapter for a model-driven agent must pass.
//
// It runs the real agent under a real engine with default settings, the sandbox included.
// Only the model is scripted: the suite serves the Anthropic Messages, OpenAI Responses,
// OpenAI Chat Completions and Gemini APIs on loopback, and accepts any key.
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, conformance.Runtime{
//			Adapter: acme.New(),
//			Configure: func(t *testing.T, modelURL string) json.RawMessage {
//				return adapter.JSON(acme.Config{BaseURL: modelURL + "/v1"})
//			},
//		})
//	}
//
// The agent must offer the model a shell tool, in which the suite runs sh, curl and sleep.
package conformance

import (
	"encoding/json"
	"testing"

	"github.com/paperclip/paperclip/adapter"
)

// Runtime is an adapter under test.
type Runtime struct {
	Adapter adapter.Adapter
	// Configure returns the adapterConfig of an agent whose model is at an origin such as
	// "http://127.0.0.1:4000". It is called once for each test, and may skip it. Turn the
	// agent's own retries off, or the tests of failures are slow.
	Configure func(t *testing.T, modelURL string) json.RawMessage
	// MCP says that the agent is given the engine's MCP tools.
	MCP bool
	// Remote means that the agent's shell has neither the run's variables nor its directories.
	// The suite's commands then get only those variables whose values the model was sent.
	Remote bool
	// NoCacheWrites means that the agent counts tokens written to the cache as uncached input.
	NoCacheWrites bool
	// Forget deletes the agent's conversations. Nil empties its home.
	Forget func(t *testing.T, home string)
	// Skip gives, by the name of a test, the reason why the runtime cannot pass it.
	Skip map[string]string
}

// Run runs the suite's tests, one after another:
//
//   - Work: the agent closes an issue through the API, and a second run resumes the
//     conversation with changed instructions. Tool calls are recorded, usage is charged
//     exactly, and the run token is in no record.
//   - MCP: it closes an issue with an MCP tool.
//   - Skills: the model is sent the name of a skill whose text is not in the prompt, but on disk or,
//     for a remote agent, at the API.
//   - Text: "@path" and slash commands in an issue stay text, and prose about errors is no failure.
//   - LostConversation: one new attempt follows, in the same run.
//   - LongConversation: the same, unless the agent compacts the conversation itself.
//   - Cancel: no process is left (checked on Linux).
//   - Quota and Login: a 429 and a 401 are reported as such.
func Run(t *testing.T, r Runtime) {
	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"Work", testWork}, {"MCP", testMCP}, {"Skills", testSkills}, {"Text", testText},
		{"LostConversation", testLostConversation}, {"LongConversation", testLongConversation},
		{"Cancel", testCancel}, {"Quota", testQuota}, {"Login", testLogin}, // last, as a server may block a key after a 401
	} {
		t.Run(test.name, func(t *testing.T) {
			if reason := r.Skip[test.name]; reason != "" {
				t.Skip(reason)
			}
			if test.name == "MCP" && !r.MCP {
				t.Skip("the runtime has no MCP")
			}
			test.run(newFixture(t, r))
		})
	}
}
