package mockmodel

import (
	"cmp"
	"net/http"
)

// anthropic is the Anthropic Messages API.
type anthropic struct{}

func (anthropic) errorBody(st Step) obj {
	kinds := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error",
		404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error",
	}
	return obj{"type": "error", "error": obj{"type": cmp.Or(st.Code, kinds[st.Status], "api_error"), "message": st.Text}}
}

func (anthropic) write(w http.ResponseWriter, r reply) {
	usage := func(output int) obj {
		return obj{
			"input_tokens":                r.usage.Input,
			"cache_read_input_tokens":     r.usage.CacheRead,
			"cache_creation_input_tokens": r.usage.CacheWrite,
			"cache_creation": obj{
				"ephemeral_5m_input_tokens": r.usage.CacheWrite - r.usage.LongCacheWrite,
				"ephemeral_1h_input_tokens": r.usage.LongCacheWrite,
			},
			"output_tokens": output,
		}
	}
	message := func(content []obj, stop any, output int) obj {
		return obj{
			"id": "msg_" + r.id, "type": "message", "role": "assistant", "model": r.model,
			"content": content, "stop_reason": stop, "stop_sequence": nil, "usage": usage(output),
		}
	}
	toolUse := func(input obj) obj {
		return obj{"type": "tool_use", "id": "toolu_" + r.id, "name": r.call.name, "input": input}
	}
	stop := "end_turn"
	if r.call != nil {
		stop = "tool_use"
	}

	if !r.stream {
		content := []obj{}
		if r.text != "" {
			content = append(content, obj{"type": "text", "text": r.text})
		}
		if r.call != nil {
			content = append(content, toolUse(r.call.args))
		}
		writeJSON(w, http.StatusOK, message(content, stop, r.usage.completion()))
		return
	}

	s := newSSE(w)
	// As in the real API, the output count is a placeholder until message_delta.
	s.writeEvent("message_start", obj{"message": message([]obj{}, nil, 1)})
	index := 0
	block := func(start obj, deltas ...obj) {
		s.writeEvent("content_block_start", obj{"index": index, "content_block": start})
		for _, d := range deltas {
			s.writeEvent("content_block_delta", obj{"index": index, "delta": d})
		}
		s.writeEvent("content_block_stop", obj{"index": index})
		index++
	}
	if r.text != "" {
		var deltas []obj
		for _, c := range splitText(r.text) {
			deltas = append(deltas, obj{"type": "text_delta", "text": c})
		}
		block(obj{"type": "text", "text": ""}, deltas...)
	}
	if r.call != nil {
		block(toolUse(obj{}), obj{"type": "input_json_delta", "partial_json": r.call.argsJSON()})
	}
	s.writeEvent("message_delta", obj{"delta": obj{"stop_reason": stop, "stop_sequence": nil}, "usage": usage(r.usage.completion())})
	s.writeEvent("message_stop", obj{})
}

func (anthropic) contextOverflowStep() Step {
	return Step{Status: http.StatusBadRequest, Text: "prompt is too long: 250000 tokens > 200000 maximum"}
}
