package runner

import (
	"bytes"
	"errors"
	"os"
	"time"

	"github.com/paperclip/paperclip/adapter"
)

// MaxLine bounds a line that is parsed, in bytes. A longer one is only logged.
const MaxLine = 4 << 20

const (
	// A pipe is read firstChunk bytes at a time, and chunkSize once it has had that many.
	firstChunk = 1 << 10
	chunkSize  = 8 << 10
	// maxPipe is the most that a pipe can hold.
	maxPipe = 1 << 20
	// maxLogInterval is the longest time without a log entry while all output lines are hidden.
	maxLogInterval = time.Minute
)

// readPipe delivers what is read from a pipe until it ends or has been drained.
func readPipe(pipe *os.File, deliver func([]byte)) {
	buf := make([]byte, firstChunk)
	read := func() (full bool, _ error) {
		n, err := pipe.Read(buf)
		if n > 0 {
			deliver(buf[:n])
		}
		full = n == len(buf)
		if full && n < chunkSize {
			buf = make([]byte, chunkSize)
		}
		return full, err
	}
	var err error
	for err == nil {
		_, err = read()
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	for range maxPipe/chunkSize + 1 {
		_ = pipe.SetReadDeadline(time.Now().Add(exitTimeout))
		if full, _ := read(); !full {
			return
		}
	}
}

// drainPipe makes readPipe return after the data now in the pipe, however slowly that is
// delivered, even if an escaped process still holds the write end.
func drainPipe(pipe *os.File) {
	_ = pipe.SetReadDeadline(time.Now()) // Windows has no deadlines, and nothing escapes there
}

// lineSplitter logs standard output and splits it for the parser.
type lineSplitter struct {
	place *Place
	parse func([]byte)
	hide  func([]byte) bool

	line        []byte
	tooLong     bool
	lastLogTime time.Time
}

func (l *lineSplitter) write(chunk []byte) {
	if l.hide == nil {
		l.log(chunk)
	}
	for part := range bytes.Lines(chunk) {
		if !l.tooLong && len(l.line)+len(part) > MaxLine {
			l.logBuffered(l.line)
			l.line, l.tooLong = nil, true
		}
		if l.tooLong {
			l.logBuffered(part)
		} else {
			l.line = append(l.line, part...)
		}
		if part[len(part)-1] == '\n' {
			l.endLine()
		}
	}
}

func (l *lineSplitter) endLine() {
	if l.tooLong {
		l.place.Remark("A line of output was longer than %d MiB, so it was not parsed.", MaxLine>>20)
	} else if len(l.line) > 0 {
		text := bytes.TrimRight(l.line, "\r\n")
		if l.hide == nil || !l.hide(text) {
			l.logBuffered(l.line)
		} else if time.Since(l.lastLogTime) > maxLogInterval {
			l.place.Remark("The agent is still writing.")
			l.lastLogTime = time.Now()
		}
		l.parse(text)
	}
	l.line, l.tooLong = l.line[:0], false
	if cap(l.line) > chunkSize {
		l.line = nil
	}
}

// logBuffered logs output that write buffered in case it was to be hidden.
func (l *lineSplitter) logBuffered(p []byte) {
	if l.hide != nil {
		l.log(p)
	}
}

func (l *lineSplitter) log(p []byte) {
	l.place.req.Report.Log(adapter.Stdout, p)
	l.lastLogTime = time.Now()
}
