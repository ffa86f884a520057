package wire

import (
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"net/http"
	"sync"

	"github.com/paperclip/paperclip/core"
)

// A request whose MoneyHeader is ExactMoney sends and gets fractions of a cent.
const (
	MoneyHeader = "X-Paperclip-Money"
	ExactMoney  = "exact"
)

// WithMoneyFormat returns v, to be read or written with money as r asks for it.
func WithMoneyFormat(r *http.Request, v any) any {
	if r.Header.Get(MoneyHeader) == ExactMoney {
		return &exactMoney{v, r.Method == http.MethodPatch}
	}
	return v
}

type exactMoney struct {
	v     any
	patch bool
}

var (
	exactEncoding = sync.OnceValue(func() jsonv2.Options {
		usual, _ := jsonv2.GetOption(encoding(), jsonv2.WithMarshalers)
		return jsonv2.WithMarshalers(jsonv2.JoinMarshalers(jsonv2.MarshalFunc(core.Money.MarshalJSON), usual))
	})
	exactDecoding, exactPatching = readingExactly(decoding), readingExactly(patching)
)

func readingExactly(options func() jsonv2.Options) func() jsonv2.Options {
	return sync.OnceValue(func() jsonv2.Options {
		usual, _ := jsonv2.GetOption(options(), jsonv2.WithUnmarshalers)
		money := jsonv2.UnmarshalFunc(func(data []byte, m *core.Money) error { return m.UnmarshalJSON(data) })
		return jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(money, usual))
	})
}

func (e *exactMoney) MarshalJSONTo(enc *jsontext.Encoder) error {
	return jsonv2.MarshalEncode(enc, e.v, exactEncoding())
}

func (e *exactMoney) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if e.patch {
		return jsonv2.UnmarshalDecode(dec, e.v, exactPatching())
	}
	return jsonv2.UnmarshalDecode(dec, e.v, exactDecoding())
}
