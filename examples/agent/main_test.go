package main

import (
	"net/http/httptest"
	"os"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) {
	progtest.Divert(main)
	os.Exit(m.Run())
}

func TestTheAgentClosesItsTask(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	kit := papercliptest.New(t, &paperclip.Config{APIURL: "http://" + server.Listener.Addr().String(), Adapters: []paperclip.Adapter{process.New()}})
	server.Config.Handler = api.Handler(kit.Engine, nil)
	server.Start()
	defer server.Close()

	config := process.Config{Command: testenv.Must(os.Executable())(t), Args: []string{"work"}}
	counter := kit.HireDraft(agent.Draft{Name: "Counter", AdapterType: process.Type, AdapterConfig: adapter.JSON(config)}, nil)
	task := kit.Create(issue.Draft{Title: "Count", Description: "one two three", AssigneeID: counter.ID})
	kit.Settle()

	run := kit.RunsOf(counter)[0]
	testenv.Equal(t, "the run's error", run.Error+run.StderrExcerpt, "")
	kit.WantStatus(task.ID, issue.Done)
	answer := kit.Thread(task.ID)[0]
	testenv.Equal(t, "answer", answer.Body, "ACM-1 has 3 words.")
	testenv.Equal(t, "its run", answer.RunID, run.ID)
}
