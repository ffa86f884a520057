package board

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"
)

//go:embed static
var staticFiles embed.FS

type assetBundle struct {
	files map[string][]byte
	// version changes with any file, so browsers may keep each for ever.
	version string
}

// assets are the static files, with all style sheets joined in the order of their names, and likewise
// all scripts but the one that runs before a page is drawn.
var assets = sync.OnceValue(func() assetBundle {
	b, sum := assetBundle{files: map[string][]byte{}}, sha256.New()
	entries, _ := fs.ReadDir(staticFiles, "static") // embedded files can be read
	for _, entry := range entries {
		name := entry.Name()
		data, _ := staticFiles.ReadFile("static/" + name)
		if ext := path.Ext(name); ext == ".css" || ext == ".js" && name != "early.js" {
			name = "board" + ext
		}
		b.files[name] = append(b.files[name], data...)
		sum.Write(data)
	}
	b.version = hex.EncodeToString(sum.Sum(nil)[:6])
	return b
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	data, ok := assets().files[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if r.PathValue("version") == assets().version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}

func (rc *requestContext) assetURL(name string) string {
	return rc.prefix + "/static/" + assets().version + "/" + name
}

// renderIcon returns one of the symbols of icons.svg.
func (rc *requestContext) renderIcon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="` + template.HTMLEscapeString(rc.assetURL("icons.svg")+"#"+name) + `"/></svg>`)
}
