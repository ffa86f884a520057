package mockmodel

import (
	"cmp"
	"fmt"
	"net/http"
)

// gemini is the Gemini generateContent API.
type gemini struct{}

func (gemini) errorBody(st Step) obj {
	names := map[int]string{
		400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED",
		404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE",
	}
	e := obj{"code": st.Status, "message": st.Text, "status": cmp.Or(st.Code, names[st.Status], "INTERNAL")}
	if st.RetryAfter > 0 {
		e["details"] = []obj{{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": fmt.Sprintf("%ds", st.RetryAfter)}}
	}
	return obj{"error": e}
}

func (gemini) write(w http.ResponseWriter, r reply) {
	parts := []obj{}
	for _, c := range splitText(r.text) {
		parts = append(parts, obj{"text": c})
	}
	if r.call != nil {
		parts = append(parts, obj{"functionCall": obj{"name": r.call.name, "args": r.call.args}})
	}
	response := func(parts []obj, last bool) obj {
		candidate := obj{"index": 0, "content": obj{"role": "model", "parts": parts}}
		out := obj{"responseId": r.id, "modelVersion": r.model, "candidates": []obj{candidate}}
		if last {
			candidate["finishReason"] = "STOP"
			out["usageMetadata"] = obj{
				"promptTokenCount":        r.usage.prompt(),
				"cachedContentTokenCount": r.usage.CacheRead,
				"candidatesTokenCount":    r.usage.Output,
				"thoughtsTokenCount":      r.usage.Reasoning,
				"totalTokenCount":         r.usage.total(),
			}
		}
		return out
	}
	if !r.stream {
		writeJSON(w, http.StatusOK, response(parts, true))
		return
	}
	s := newSSE(w)
	for ; len(parts) > 1; parts = parts[1:] {
		s.writeData(response(parts[:1], false))
	}
	s.writeData(response(parts, true))
}

func (gemini) contextOverflowStep() Step {
	return Step{Status: http.StatusBadRequest, Text: "The input token count (1250000) exceeds the maximum number of tokens allowed (1048576)."}
}
