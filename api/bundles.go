package api

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// instructionsBundle is upstream's form of an agent's instructions.
type instructionsBundle struct {
	// EntryFile defaults to AGENTS.md, and is stored under that name.
	EntryFile string            `json:"entryFile"`
	Files     map[string]string `json:"files"`
}

// applyTo copies the bundle into an agent's fields, unless it is empty.
func (b instructionsBundle) applyTo(instructions *string, files *[]agent.File) error {
	entry := cmp.Or(b.EntryFile, agent.EntryFile)
	switch _, ok := b.Files[entry]; {
	case len(b.Files) == 0:
		return nil
	case !ok:
		return core.Invalid("instructionsBundle.files", "must hold the entry file")
	case *instructions != "" || len(*files) > 0:
		return core.Invalid("instructionsBundle", "must not come with instructions or instructionFiles")
	}
	*instructions = b.Files[entry]
	for _, path := range slices.Sorted(maps.Keys(b.Files)) {
		if path != entry {
			*files = append(*files, agent.File{Path: path, Content: b.Files[path]})
		}
	}
	return nil
}

type bundleView struct {
	AgentID   core.AgentID   `json:"agentId"`
	CompanyID core.CompanyID `json:"companyId"`
	Mode      string         `json:"mode"`
	EntryFile string         `json:"entryFile"`
	Editable  bool           `json:"editable"`
	Warnings  []string       `json:"warnings"`
	Files     []bundleEntry  `json:"files"`
	proposed
}

type bundleEntry struct {
	Path     string `json:"path"`
	Size     int    `json:"size"`
	Markdown bool   `json:"markdown"`
	IsEntry  bool   `json:"isEntryFile"`
	// Virtual is true if the file is a default, and not the agent's own.
	Virtual bool `json:"virtual"`
}

type bundleFile struct {
	bundleEntry
	Content string `json:"content"`
	proposed
}

type bundlePatch struct {
	Mode      string           `json:"mode" validate:"omitempty,oneof=managed"`
	EntryFile string           `json:"entryFile" validate:"omitempty,oneof=AGENTS.md"`
	RootPath  wire.Unsupported `json:"rootPath"`
	templateClearing
}

type bundleFileDraft struct {
	Path    string  `json:"path" validate:"filled,name"`
	Content *string `json:"content" validate:"required,prose"`
	templateClearing
}

type templateClearing struct {
	Clear bool `json:"clearLegacyPromptTemplate"`
}

func (t templateClearing) patch() (p agent.Patch) {
	if t.Clear {
		p.AdapterConfig = json.RawMessage(`{"promptTemplate":null,"bootstrapPromptTemplate":null}`)
	}
	return p
}

type instructionsPath struct {
	// Path is removed by null.
	Path *string `json:"path" validate:"required,max=4096,text"`
	// Key defaults to instructionsFilePath.
	Key string `json:"adapterConfigKey" validate:"name"`
}

type instructionsPathView struct {
	AgentID     core.AgentID `json:"agentId"`
	AdapterType string       `json:"adapterType"`
	Key         string       `json:"adapterConfigKey"`
	Path        string       `json:"path"`
	proposed
}

func (s *server) bundleRoutes() {
	const bundle = "/agents/{agentId}/instructions-bundle"
	addRoute(s, "GET "+bundle, "List an agent's instruction files", func(c *call, _ none) (bundleView, error) {
		a, err := s.Agents.Get(c, c.agent)
		return c.showBundle(agent.Outcome{Agent: a}, err)
	})
	addRoute(s, "PATCH "+bundle, "Update an agent's bundle", func(c *call, in bundlePatch) (bundleView, error) {
		return c.showBundle(s.editAgent(c, in, func(context.Context, agent.Agent) (agent.Patch, error) { return in.patch(), nil }))
	}).mayNeedApproval()
	addRoute(s, "GET "+bundle+"/file", "Read an instruction file", func(c *call, in filePath) (bundleFile, error) {
		a, err := s.Agents.Get(c, c.agent)
		b := a.Bundle()
		i := slices.IndexFunc(b, func(f agent.File) bool { return f.Path == cmp.Or(in.Path, agent.EntryFile) })
		if i < 0 {
			return bundleFile{}, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "the agent's instructions have no file %.200q", in.Path))
		}
		return bundleFile{bundleEntry: bundleEntryOf(b[i], a.DefaultInstructions()), Content: b[i].Content}, err
	})
	addRoute(s, "PUT "+bundle+"/file", "Write an instruction file", func(c *call, in bundleFileDraft) (bundleFile, error) {
		var f agent.File
		out, err := s.editAgent(c, in, func(context.Context, agent.Agent) (agent.Patch, error) {
			p := in.patch()
			f = agent.File{Path: in.Path, Content: *in.Content}
			p.PutFiles = []agent.File{f}
			return p, nil
		})
		return bundleFile{bundleEntryOf(f, false), f.Content, c.pendingEditApproval(out)}, err
	}).mayNeedApproval()
	addRoute(s, "DELETE "+bundle+"/file", "Delete an instruction file", func(c *call, in filePath) (bundleView, error) {
		return c.showBundle(s.Agents.Update(c, c.agent, agent.Patch{RemoveFiles: []string{in.Path}}))
	}).mayNeedApproval()
	addRoute(s, "PATCH /agents/{agentId}/instructions-path", "Name a file on disk that adds to an agent's instructions", s.setInstructionsPath).mayNeedApproval()
}

func bundleEntryOf(f agent.File, virtual bool) bundleEntry {
	return bundleEntry{f.Path, len(f.Content), isMarkdown(f.Path), f.Path == agent.EntryFile, virtual}
}

func (c *call) showBundle(out agent.Outcome, err error) (bundleView, error) {
	files := sliceutil.Map(out.Bundle(), func(f agent.File) bundleEntry { return bundleEntryOf(f, out.DefaultInstructions()) })
	return bundleView{out.ID, out.CompanyID, "managed", agent.EntryFile, out.Status != agent.Terminated, nil, files, c.pendingEditApproval(out)}, err
}

func (s *server) setInstructionsPath(c *call, in instructionsPath) (instructionsPathView, error) {
	key := cmp.Or(in.Key, "instructionsFilePath")
	out, err := s.editAgent(c, in, func(context.Context, agent.Agent) (agent.Patch, error) {
		config := map[string]*string{key: nil}
		if *in.Path != "" {
			config[key] = in.Path
		}
		return agent.Patch{AdapterConfig: adapter.JSON(config)}, nil
	})
	if err != nil {
		return instructionsPathView{}, err
	}
	return instructionsPathView{out.ID, out.AdapterType, key, *in.Path, c.pendingEditApproval(out)}, nil
}
