package postgres

import (
	"context"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

// readyForQuery is the protocol message that ends a startup, with the status "idle".
const readyForQuery = "Z\x00\x00\x00\x05I"

// handOff takes the socket of a session that has started, for pgdriver.
func handOff(ctx context.Context, conn *pgconn.PgConn) (net.Conn, error) {
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	hijacked, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	return &startedConn{Conn: hijacked.Conn, startupReply: readyForQuery}, nil
}

// startedConn is a connection whose startup is complete. pgdriver always begins with a startup
// message, so startedConn discards that and answers it.
type startedConn struct {
	net.Conn
	// startupReply is the part of the answer that pgdriver has not read yet.
	startupReply string
}

func (c *startedConn) Write(data []byte) (int, error) {
	if c.startupReply != "" {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *startedConn) Read(buffer []byte) (int, error) {
	if c.startupReply == "" {
		return c.Conn.Read(buffer)
	}
	n := copy(buffer, c.startupReply)
	c.startupReply = c.startupReply[n:]
	return n, nil
}
