package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/trial"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// finding is the result of one of doctor's checks.
type finding struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

// The statuses of a finding. Only findingFailed fails the command.
const (
	findingOK      = "ok"
	findingAbsent  = "absent"
	findingSkipped = "skipped"
	findingWarning = "warning"
	findingFailed  = "failed"
)

// findingOf returns the finding for a check's error.
func findingOf(check string, err error, good, advice string) finding {
	if err != nil {
		return finding{check, findingFailed, fmt.Sprintf("%v%s", err, advice)}
	}
	return finding{check, findingOK, good}
}

func (s *session) doctorCommand() *cobra.Command {
	return s.newCommand("doctor", "Check the server, database, keys, sandbox and adapters, and change nothing", func([]string) {
		server, err := s.resolveServer()
		here := server != nil || s.url == "" // another machine's files and programs cannot be seen
		var findings []finding
		if here {
			setup := s.localServerConfig()
			findings = append(findings, s.checkDatabase(setup), s.checkMasterKey(setup), checkSandbox(setup))
		}
		if errors.Is(err, errNoServer) {
			findings = append(findings, finding{"server", findingAbsent, err.Error()})
		} else if s.err == nil {
			findings = append(findings, s.checkServer()...)
		}
		if s.err == nil && (here || s.current != nil) {
			findings = append(findings, s.checkAdapters()...)
		}
		var rows [][]any
		var failures int
		for _, f := range findings {
			rows = append(rows, []any{f.Status, f.Check, f.Detail})
			if f.Status == findingFailed {
				failures++
			}
		}
		if !s.printJSON(findings) {
			s.printTable("", rows)
		}
		if failures > 0 {
			s.recordError(fmt.Errorf("%d of %d checks failed", failures, len(findings)))
		}
	})
}

func (s *session) checkDatabase(setup local.Server) finding {
	const check = "database"
	path := filepath.Join(s.dataDir, local.DatabaseFile)
	switch _, err := os.Stat(path); {
	case setup.Postgres && setup.URL != "":
		return finding{check, findingOK, "Postgres, which the check of the server reads"}
	case setup.Postgres:
		return findingOf(check, postgres.Ping(s.ctx, local.Getenv(local.EnvDatabase)), "Postgres answers", "; correct "+local.EnvDatabase)
	case errors.Is(err, fs.ErrNotExist):
		return finding{check, findingAbsent, `"paperclip serve" will create ` + path}
	}
	return findingOf(check, errors.Join(checkPrivateFile(path), sqlite.Verify(s.ctx, path)), path, "; if it is damaged, restore a backup")
}

// checkPrivateFile fails if other users may use a file.
func checkPrivateFile(path string) error {
	info, err := os.Stat(path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("other users may open %s; run chmod 600 on it", path)
	}
	return err
}

func checkSandbox(setup local.Server) finding {
	if setup.NoSandbox {
		return finding{"sandbox", findingWarning, "it is off, so agents can read all of this user's files; restart the server without --no-sandbox"}
	}
	f := findingOf("sandbox", sandbox.Default().Check(), "local agents are confined", "")
	if runtime.GOOS != "linux" {
		f.Status = findingWarning // there, runs go ahead without one
	}
	return f
}

func (s *session) checkAdapters() []finding {
	findings := []finding{{"adapter " + trial.Type, findingOK, "built in and free"}}
	for _, a := range s.clis {
		f := findingOf("adapter "+a.Info().Type, s.checkAdapterAvailable(a), "on PATH; only a run can tell whether it is logged in", "")
		if f.Status == findingFailed {
			f.Status = findingAbsent
		}
		findings = append(findings, f)
	}
	return append(findings, finding{"other adapters", findingSkipped, "process, ACP and OpenClaw agents are checked with their company; http agents only by a run"})
}

// checkAdapterAvailable asks the server, whose PATH may be another, if it has a company to ask in.
func (s *session) checkAdapterAvailable(a adapter.Adapter) error {
	if s.current == nil {
		return s.checkInstalled(a)
	}
	attempt := agent.AdapterCheckRequest{CompanyID: s.companyID(), AdapterType: a.Info().Type, AdapterConfig: json.RawMessage(anyModel)}
	if obstacle := s.call(s.client().Agents.Try, attempt).v; obstacle != "" {
		return errors.New(obstacle)
	}
	return s.takeError()
}

// takeError returns and clears the session's error.
func (s *session) takeError() (err error) {
	err, s.err = s.err, nil
	return err
}

// checkServer also has the server check each agent, with its own PATH and the agent's configuration.
func (s *session) checkServer() []finding {
	all := companyKind().fetch(s, 0)
	findings := []finding{findingOf("server", s.takeError(), s.url+" accepts the key", ""), s.checkHealth()}
	for _, co := range all {
		s.current = &co
		staff := agentKind().fetch(s, 0)
		problems := []error{s.takeError()}
		for _, a := range staff {
			s.exec(s.client().Agents.Check, a.v.ID)
			problems = append(problems, s.takeError())
		}
		findings = append(findings, findingOf("company "+co.v.Name, errors.Join(problems...), fmt.Sprintf("agents that can start: %d", len(staff)), ""))
	}
	return findings
}
