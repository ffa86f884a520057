package mockmodel

import (
	"cmp"
	"maps"
	"net/http"
	"time"
)

// openai holds what the two OpenAI APIs share.
type openai struct{}

func (openai) errorBody(st Step) obj {
	codes := map[int]string{400: "invalid_request_error", 401: "invalid_api_key", 429: "rate_limit_exceeded"}
	code := cmp.Or(st.Code, codes[st.Status], "server_error")
	return obj{"error": obj{"message": st.Text, "type": code, "code": code, "param": nil}}
}

// mergeObjects returns a copy of base with the entries of extra added.
func mergeObjects(base, extra obj) obj {
	out := maps.Clone(base)
	maps.Copy(out, extra)
	return out
}

// responses is the OpenAI Responses API.
type responses struct{ openai }

func (responses) write(w http.ResponseWriter, r reply) {
	var message, call obj
	output := []obj{}
	part := obj{"type": "output_text", "text": r.text, "annotations": []obj{}}
	if r.text != "" {
		message = obj{"type": "message", "id": "msg_" + r.id, "role": "assistant", "status": "completed", "content": []obj{part}}
		output = append(output, message)
	}
	if r.call != nil {
		call = obj{
			"type": "function_call", "id": "fc_" + r.id, "call_id": "call_" + r.id, "status": "completed",
			"name": r.call.name, "arguments": r.call.argsJSON(),
		}
		if r.call.custom {
			delete(call, "arguments")
			call["type"], call["input"] = "custom_tool_call", r.call.input
		}
		if r.call.namespace != "" {
			call["namespace"] = r.call.namespace
		}
		output = append(output, call)
	}
	head := obj{"id": "resp_" + r.id, "object": "response", "created_at": time.Now().Unix(), "model": r.model}
	final := mergeObjects(head, obj{"status": "completed", "output": output, "usage": obj{
		"input_tokens":          r.usage.prompt(),
		"input_tokens_details":  obj{"cached_tokens": r.usage.CacheRead, "cache_write_tokens": r.usage.CacheWrite},
		"output_tokens":         r.usage.completion(),
		"output_tokens_details": obj{"reasoning_tokens": r.usage.Reasoning},
		"total_tokens":          r.usage.total(),
	}})
	if !r.stream {
		writeJSON(w, http.StatusOK, final)
		return
	}

	s := newSSE(w)
	s.writeEvent("response.created", obj{"response": mergeObjects(head, obj{"status": "in_progress", "output": []obj{}})})
	if message != nil {
		at := obj{"item_id": message["id"], "output_index": 0, "content_index": 0}
		s.writeEvent("response.output_item.added", obj{"output_index": 0, "item": mergeObjects(message, obj{"status": "in_progress", "content": []obj{}})})
		s.writeEvent("response.content_part.added", mergeObjects(at, obj{"part": mergeObjects(part, obj{"text": ""})}))
		for _, c := range splitText(r.text) {
			s.writeEvent("response.output_text.delta", mergeObjects(at, obj{"delta": c}))
		}
		s.writeEvent("response.output_item.done", obj{"output_index": 0, "item": message})
	}
	if call != nil {
		i := len(output) - 1
		field, delta := "arguments", "response.function_call_arguments.delta"
		if r.call.custom {
			field, delta = "input", "response.custom_tool_call_input.delta"
		}
		s.writeEvent("response.output_item.added", obj{"output_index": i, "item": mergeObjects(call, obj{"status": "in_progress", field: ""})})
		s.writeEvent(delta, obj{"item_id": call["id"], "output_index": i, "delta": call[field]})
		s.writeEvent("response.output_item.done", obj{"output_index": i, "item": call})
	}
	s.writeEvent("response.completed", obj{"response": final})
}

// chat is the OpenAI Chat Completions API.
type chat struct{ openai }

func (chat) write(w http.ResponseWriter, r reply) {
	head := obj{"id": "chatcmpl-" + r.id, "created": time.Now().Unix(), "model": r.model}
	usage := obj{
		"prompt_tokens":             r.usage.prompt(),
		"prompt_tokens_details":     obj{"cached_tokens": r.usage.CacheRead},
		"completion_tokens":         r.usage.completion(),
		"completion_tokens_details": obj{"reasoning_tokens": r.usage.Reasoning},
		"total_tokens":              r.usage.total(),
	}
	finish := "stop"
	var calls []obj
	if r.call != nil {
		finish = "tool_calls"
		calls = []obj{{
			"index": 0, "id": "call_" + r.id, "type": "function",
			"function": obj{"name": r.call.name, "arguments": r.call.argsJSON()},
		}}
	}
	if !r.stream {
		message := obj{"role": "assistant", "content": r.text, "tool_calls": calls}
		writeJSON(w, http.StatusOK, mergeObjects(head, obj{
			"object": "chat.completion", "usage": usage,
			"choices": []obj{{"index": 0, "message": message, "finish_reason": finish}},
		}))
		return
	}

	s := newSSE(w)
	head["object"] = "chat.completion.chunk"
	send := func(delta obj, finish any) {
		s.writeData(mergeObjects(head, obj{"choices": []obj{{"index": 0, "delta": delta, "finish_reason": finish}}}))
	}
	send(obj{"role": "assistant"}, nil)
	for _, c := range splitText(r.text) {
		send(obj{"content": c}, nil)
	}
	if calls != nil {
		send(obj{"tool_calls": calls}, nil)
	}
	send(obj{}, finish)
	s.writeData(mergeObjects(head, obj{"choices": []obj{}, "usage": usage}))
	s.writeRaw("[DONE]")
}

func (responses) contextOverflowStep() Step {
	return Step{Status: http.StatusBadRequest, Code: "context_length_exceeded", Text: "Your input exceeds the context window of this model."}
}

func (chat) contextOverflowStep() Step {
	return Step{Status: http.StatusBadRequest, Code: "context_length_exceeded", Text: "This model's maximum context length is 200000 tokens."}
}
