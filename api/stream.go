package api

import (
	"errors"
	"net/http"
	"reflect"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/paging"
)

// isPagedList reports whether a route takes a [core.Page] and returns rows. A reply of such a
// route that would exceed [paging.MaxBytes] is streamed, so its handler must accept being
// called again with the id of its last row as Page.After.
func isPagedList(in, out reflect.Type) bool {
	if in.Kind() != reflect.Struct || out.Kind() != reflect.Slice {
		return false
	}
	_, paged := in.FieldByName("MaxBytes")
	return paged && out.Elem().Implements(reflect.TypeFor[core.Row]())
}

// pagedList reads one request's list in chunks.
type pagedList struct {
	// query is the handler's input, which read takes as it then stands.
	query reflect.Value
	read  func() (rows any, err error)
}

// serve returns the rows if they fit in one chunk, and otherwise a *listStream.
func (l pagedList) serve() (any, error) {
	l.query.FieldByName("MaxBytes").SetInt(paging.MaxBytes)
	rows, err := l.read()
	if tooLarge, ok := errors.AsType[*core.PageSizeError](err); ok {
		return &listStream{pagedList: l, remaining: tooLarge.Limit, chunkSize: tooLarge.Fitting}, nil
	}
	return rows, err
}

// listStream is a reply that is written while it is read from the store.
type listStream struct {
	pagedList
	remaining, chunkSize int
}

// readChunk returns the next rows, of which there are none at the end.
func (s *listStream) readChunk() (reflect.Value, error) {
	for {
		s.query.FieldByName("Limit").SetInt(int64(min(s.chunkSize, s.remaining)))
		rows, err := s.read()
		tooLarge, ok := errors.AsType[*core.PageSizeError](err)
		if !ok {
			return reflect.ValueOf(rows).Elem(), err
		}
		s.chunkSize = tooLarge.Fitting
	}
}

// advance moves the query past a chunk that is not empty.
func (s *listStream) advance(rows reflect.Value, encodedSize int) {
	lastID, _ := rows.Index(rows.Len() - 1).Interface().(core.Row).Key()
	after := s.query.FieldByName("After")
	after.Set(reflect.ValueOf(lastID).Convert(after.Type()))
	if offset := s.query.FieldByName("Offset"); offset.IsValid() {
		offset.SetZero()
	}
	s.remaining -= rows.Len()
	if encodedSize < paging.MaxBytes/2 {
		s.chunkSize = min(2*s.chunkSize, core.MaxPage)
	}
}

// write sends the whole list as one JSON array. After an error the reply is incomplete.
func (s *listStream) write(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", jsonContentType)
	if _, err := w.Write([]byte("[")); err != nil {
		return err
	}
	for separator := ""; s.remaining > 0; {
		rows, err := s.readChunk()
		if err != nil {
			return err
		}
		if rows.Len() == 0 {
			break
		}
		wire.ExtendWriteDeadline(w)
		encodedSize := 0
		for _, row := range rows.Seq2() {
			data, err := wire.Marshal(wire.WithMoneyFormat(r, row.Addr().Interface()))
			if err != nil {
				return err
			}
			if _, err := w.Write(append([]byte(separator), data...)); err != nil {
				return err
			}
			separator, encodedSize = ",", encodedSize+len(data)
		}
		s.advance(rows, encodedSize)
	}
	_, err := w.Write([]byte("]"))
	return err
}

// respondWithStream writes a stream, and aborts the connection if it cannot be completed.
func (s *server) respondWithStream(w http.ResponseWriter, r *http.Request, stream *listStream) {
	err := stream.write(w, r)
	if err == nil {
		return
	}
	if r.Context().Err() == nil {
		s.options.Logger.ErrorContext(r.Context(), "api: reply aborted", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	panic(http.ErrAbortHandler)
}
