package api_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/postgres"
)

func TestHealthIs503WhileTheStoreCannotBeWritten(t *testing.T) {
	for expected, statements := range map[string][2]string{
		"newer schema":      {"INSERT INTO paperclip_migrations VALUES (9999)", "DELETE FROM paperclip_migrations WHERE version = 9999"},
		"cannot be written": {"ALTER TABLE paperclip_probes ADD CONSTRAINT private_detail CHECK (false)", "ALTER TABLE paperclip_probes DROP CONSTRAINT private_detail"},
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			db := testenv.Must(postgres.Open(t.Context(), pgtest.URL(t)))(t)
			defer func() { testenv.Check(t, db.Close()) }()
			handler := api.Handler(testenv.Must(paperclip.New(paperclip.Config{Store: db, DataDir: t.TempDir()}))(t), nil)
			getHealth := func() *httptest.ResponseRecorder {
				response := httptest.NewRecorder()
				handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "GET", "http://127.0.0.1/api/health", nil))
				return response
			}
			testenv.Must(db.DB().Exec(statements[0]))(t)
			response := getHealth()
			testenv.Equal(t, "status", response.Code, http.StatusServiceUnavailable)
			testenv.AssertContains(t, response.Body, `"unhealthy"`, expected)
			testenv.AssertJSONOmits(t, "the body", response.Body, "private_detail")
			testenv.Must(db.DB().Exec(statements[1]))(t)
			for getHealth().Code != http.StatusOK {
				time.Sleep(10 * time.Millisecond) // recovery sends no signal
			}
		})
	}
}
