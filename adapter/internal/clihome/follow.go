package clihome

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/paperclip/paperclip/adapter/runner"
)

const (
	pollInterval = 200 * time.Millisecond
	// maxBytesPerPoll bounds the bytes that one poll reads, whatever the agent has written.
	maxBytesPerPoll = 64 << 20
)

// Follow calls line, from another goroutine, with each line that is later appended to a .jsonl
// file under dir, and the file's base name. A line longer than [runner.MaxLine] is delivered in
// part or not at all. stop returns after the last call.
func (h *Home) Follow(dir string, line func(file string, line []byte)) (stop func()) {
	offsets := map[string]int64{}
	h.walkLogs(dir, func(_ *os.Root, name string, size int64) { offsets[name] = size })
	poll := func() {
		remaining := int64(maxBytesPerPoll)
		h.walkLogs(dir, func(root *os.Root, name string, size int64) {
			from := min(offsets[name], size)
			offsets[name] = from
			if from == size {
				return
			}
			_ = withRegularFile(root, name, func(f *os.File) { // the next look tries again
				offsets[name] = readLines(f, from, min(size, from+remaining), func(text []byte) { line(path.Base(name), text) })
			})
			remaining -= offsets[name] - from
		})
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(pollInterval); ; poll() {
			select {
			case <-tick:
			case <-stopping:
				poll()
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func (h *Home) walkLogs(dir string, visit func(root *os.Root, name string, size int64)) {
	_ = h.attempt.InHome(func(root *os.Root) error { // there may be nothing yet
		return fs.WalkDir(root.FS(), h.Name(dir), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && path.Ext(name) == ".jsonl" {
				if info, err := root.Lstat(name); err == nil {
					visit(root, name, info.Size())
				}
			}
			return nil
		})
	})
}

// readLines reads the whole lines between two offsets, and returns where the next begins.
func readLines(f *os.File, from, to int64, line func([]byte)) int64 {
	buf := make([]byte, min(to-from, runner.MaxLine))
	for from < to {
		n, _ := f.ReadAt(buf[:min(to-from, runner.MaxLine)], from)
		completeLength := bytes.LastIndexByte(buf[:n], '\n') + 1
		for text := range bytes.Lines(buf[:completeLength]) {
			line(text)
		}
		if completeLength == 0 {
			if n < runner.MaxLine {
				break
			}
			completeLength = n
		}
		from += int64(completeLength)
	}
	return from
}
