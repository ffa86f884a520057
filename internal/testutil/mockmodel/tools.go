package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// toolDecl is the union of the four APIs' tool declarations.
type toolDecl struct {
	Type                 string     `json:"type"`
	Name                 string     `json:"name"`
	Function             *toolDecl  `json:"function"`             // Chat Completions
	Tools                []toolDecl `json:"tools"`                // Responses namespace
	FunctionDeclarations []toolDecl `json:"functionDeclarations"` // Gemini
}

// tool is one tool that the CLI offered.
type tool struct {
	namespace, name string
	custom          bool // Responses: takes free text instead of JSON arguments
}

func (t tool) String() string {
	if t.namespace == "" {
		return t.name
	}
	return t.namespace + "." + t.name
}

func flattenTools(namespace string, decls []toolDecl) []tool {
	var out []tool
	for _, d := range decls {
		switch {
		case d.Function != nil:
			out = append(out, tool{name: d.Function.Name})
		case d.Tools != nil:
			out = append(out, flattenTools(d.Name, d.Tools)...)
		case d.FunctionDeclarations != nil:
			out = append(out, flattenTools("", d.FunctionDeclarations)...)
		case d.Name != "":
			out = append(out, tool{namespace, d.Name, d.Type == "custom"})
		}
	}
	return out
}

// inputTools returns the tools declared inside a Responses "input" array, where
// Codex puts them for its code-mode models.
func inputTools(input json.RawMessage) []toolDecl {
	var items []toolDecl
	if json.Unmarshal(input, &items) != nil {
		return nil // absent, or a plain string
	}
	var out []toolDecl
	for _, item := range items {
		if item.Type == "additional_tools" {
			out = append(out, item.Tools...)
		}
	}
	return out
}

// toolCall is a call that the model asks the CLI to make.
type toolCall struct {
	tool
	args  map[string]any
	input string // replaces args for a custom tool
}

func (c toolCall) argsJSON() string { return jsonText(c.args) }

// jsonText encodes a value that is known to be encodable.
func jsonText(v any) string {
	b, _ := json.Marshal(v)
	return string(b)
}

// shellArgs returns the arguments that make the named tool run command, or nil
// if it is not a known shell tool.
func shellArgs(name, command string) map[string]any {
	switch name {
	case "Bash", "bash", "run_shell_command", "shell_command", "exec":
		return map[string]any{"command": command}
	case "exec_command":
		return map[string]any{"cmd": command}
	}
	return nil
}

// resolveToolCall turns a step into a call to one of the offered tools. It returns nil
// if the step calls no tool.
func resolveToolCall(st Step, offered []tool) (*toolCall, error) {
	if st.Shell == "" && st.Tool == "" {
		return nil, nil
	}
	args := obj{}
	maps.Copy(args, st.Args)

	for _, t := range offered {
		if t.custom && t.name == "exec" {
			return &toolCall{tool: t, input: codeModeScript(st, args)}, nil
		}
	}
	if st.Shell != "" {
		for _, t := range offered {
			if base := shellArgs(t.name, st.Shell); base != nil {
				return &toolCall{tool: t, args: mergeObjects(args, base)}, nil
			}
		}
		return nil, errors.New("no shell tool offered")
	}
	i := slices.IndexFunc(offered, func(t tool) bool { return t.name == st.Tool })
	if i < 0 {
		i = slices.IndexFunc(offered, func(t tool) bool { return strings.HasSuffix(t.name, st.Tool) })
	}
	if i < 0 {
		return nil, fmt.Errorf("tool %q not offered", st.Tool)
	}
	return &toolCall{tool: offered[i], args: args}, nil
}

// codeModeScript returns the JavaScript that performs a step in Codex's code
// mode, where the model reaches every tool through a single "exec" tool.
func codeModeScript(st Step, args obj) string {
	name := st.Tool
	if st.Shell != "" {
		name = "exec_command"
		args = mergeObjects(args, shellArgs(name, st.Shell))
	}
	return fmt.Sprintf("text(await tools[ALL_TOOLS.find(t => t.name.endsWith(%s)).name](%s));", jsonText(name), jsonText(args))
}
