// Package runlog redacts the output of a live run and splits it into blocks for the store.
package runlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/tail"
)

// BlockSize is the size in bytes at which a block is full.
const BlockSize = 32 << 10

// Builder builds the log of a live run.
type Builder struct {
	Run     *heartbeat.Run
	Masker  mask.Masker
	streams map[adapter.Stream]*logStream
	open    bytes.Buffer         // the entries after the last block
	blocks  []heartbeat.LogBlock // not stored yet
	Size    int64
	entries int
	dropped int
}

type logStream struct {
	mask.Stream
	tail tail.Buffer
}

// SetMasker sets the masker for all later output.
func (l *Builder) SetMasker(m mask.Masker) {
	l.Masker = m
	for _, s := range l.streams {
		s.Masker = m
	}
}

func (l *Builder) stream(name adapter.Stream) *logStream {
	if l.streams[name] == nil {
		if l.streams == nil {
			l.streams = map[adapter.Stream]*logStream{}
		}
		l.streams[name] = &logStream{Masker: l.Masker}
	}
	return l.streams[name]
}

// Write adds output, and reports whether a block is full.
func (l *Builder) Write(now time.Time, name adapter.Stream, p []byte) bool {
	if name != adapter.Stdout && name != adapter.Stderr {
		name = adapter.System
	}
	l.Add(now, name, l.stream(name).Write(p))
	if l.open.Len() < BlockSize {
		return false
	}
	l.sealBlock()
	return true
}

// Add appends s, which must already be masked. Past [heartbeat.MaxLog] only the tail of each stream is
// kept.
func (l *Builder) Add(now time.Time, name adapter.Stream, s string) {
	if s == "" {
		return
	}
	tail.Add(&l.stream(name).tail, s)
	switch {
	case l.Size < heartbeat.MaxLog:
		l.appendEntry(now, name, s)
	case l.dropped == 0:
		l.appendEntry(now, adapter.System, fmt.Sprintf("[log truncated: it has reached its limit of %d MiB]\n", heartbeat.MaxLog>>20))
		fallthrough
	default:
		l.dropped += len(s)
	}
}

func (l *Builder) appendEntry(now time.Time, name adapter.Stream, s string) {
	l.entries++
	before := l.open.Len()
	enc := json.NewEncoder(&l.open)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(heartbeat.LogEntry{At: now, Stream: name, Text: s, Seq: l.entries}) // it always encodes
	l.Size += int64(l.open.Len() - before)
}

func (l *Builder) sealBlock() {
	if l.open.Len() == 0 {
		return
	}
	start := l.Size - int64(l.open.Len())
	id := core.DeriveID[core.ID[heartbeat.LogBlock]](l.Run.ID, "log", strconv.FormatInt(start, 10))
	l.blocks = append(l.blocks, heartbeat.LogBlock{
		Record: core.Record[core.ID[heartbeat.LogBlock]]{ID: id, CompanyID: l.Run.CompanyID, CreatedAt: l.Run.StartedAt},
		RunID:  l.Run.ID, Start: start, Stop: l.Size, Content: l.open.String(),
	})
	l.open = bytes.Buffer{}
}

// UnstoredBlocks seals the open block and returns all that have not been marked as stored.
func (l *Builder) UnstoredBlocks() []heartbeat.LogBlock {
	l.sealBlock()
	return slices.Clone(l.blocks)
}

// MarkStored drops the first n unstored blocks.
func (l *Builder) MarkStored(n int) { l.blocks = slices.Delete(l.blocks, 0, n) }

// Close flushes the streams, and appends their tails if the log was truncated.
func (l *Builder) Close(now time.Time) {
	names := slices.Sorted(maps.Keys(l.streams))
	for _, name := range names {
		l.Add(now, name, l.streams[name].Flush())
	}
	if l.dropped == 0 {
		return
	}
	l.appendEntry(now, adapter.System, fmt.Sprintf("[%d bytes came after the limit; the end of each stream follows]\n", l.dropped))
	for _, name := range names {
		l.appendEntry(now, name, l.streams[name].tail.String())
	}
}

// Excerpt returns the tail of a stream.
func (l *Builder) Excerpt(name adapter.Stream) string {
	if s := l.streams[name]; s != nil {
		return s.tail.String()
	}
	return ""
}
