package postgres

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"syscall"

	"github.com/uptrace/bun/driver/pgdriver"

	"github.com/paperclip/paperclip/store/internal/sqlstore"
)

// The SQLSTATE codes and classes that the store acts on.
const (
	readOnlyTransaction       = "25006"
	invalidAuthorizationClass = "28"
	invalidCatalogName        = "3D000"
	insufficientPrivilege     = "42501"
	undefinedTable            = "42P01"
	diskFull                  = "53100"
	adminShutdown             = "57P01"
	crashShutdown             = "57P02"
	idleSessionTimeout        = "57P05"
	ioError                   = "58030"
)

// stateError is a server's error from pgconn, or from a host's driver other than pgdriver.
type stateError interface {
	error
	SQLState() string
}

// getSQLState returns the code of a server's error, and "" for any other error.
func getSQLState(err error) string {
	if server, ok := errors.AsType[pgdriver.Error](err); ok {
		return server.Field('C')
	}
	if server, ok := errors.AsType[stateError](err); ok {
		return server.SQLState()
	}
	return ""
}

func classifyError(err error) sqlstore.Failure {
	switch getSQLState(err) {
	case adminShutdown, crashShutdown, idleSessionTimeout:
		return sqlstore.ConnectionDropped
	case readOnlyTransaction:
		return sqlstore.SessionReadOnly
	case diskFull, ioError:
		return sqlstore.StorageFailed
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.EPIPE, syscall.ECONNRESET, driver.ErrBadConn, sql.ErrConnDone} {
		if errors.Is(err, closed) {
			return sqlstore.ConnectionDropped
		}
	}
	return sqlstore.OtherFailure
}
