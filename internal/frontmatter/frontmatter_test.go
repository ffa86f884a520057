package frontmatter_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/frontmatter"
)

type fields struct{ Name, Description string }

func parseFields(file string) (d *frontmatter.Document, f fields, err error) {
	if d, err = frontmatter.Parse(file); err == nil {
		err = d.Decode(&f)
	}
	return d, f, err
}

const clean = "---\nname: café\ndescription: >-\n  Two\n  lines\n---\nAbove\n---\nBelow\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, file := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		"\n\n" + clean, strings.Replace(clean, "---\n", "--- \t\n", 2),
	} {
		d, f, err := parseFields(file)
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		if text, _ := d.Text(); f != (fields{"café", "Two lines"}) || d.Body != "Above\n---\nBelow\n" || text != clean {
			t.Errorf("%q gives %+v and %q", file, f, text)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for file, want := range map[string]string{
		"---\nname: a\n": "line 1: the front matter has no closing",
		"---\nname: a\ndescription: Use: now\n---\n":                   "line 3: mapping values",
		"\n---\nname: a\nname: b\n---\n":                               `line 4: mapping key "name" already defined`,
		"---\n\nname: [a]\n---\n":                                      "line 3: cannot unmarshal",
		"---\nprose\n---\n":                                            "line 2: the front matter must be",
		"---\nname: caf\xe9\n---\n":                                    "line 2: the text is not UTF-8",
		"---\n" + strings.Repeat("#\n", frontmatter.MaxHead) + "---\n": "line 1: the front matter must be at most",
	} {
		if _, _, err := parseFields(file); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", file, err, want)
		}
	}
}

func FuzzSetTextStaysText(f *testing.F) {
	for _, file := range []string{clean, "No front matter.", "---\n---", "---\n{a: 1}\n---\n"} {
		for _, value := range []string{"a\n---\nname: b", "123", "null", "# a: b", " a\n\n"} {
			f.Add(file, value)
		}
	}
	f.Fuzz(func(t *testing.T, file, value string) {
		d, before, err := parseFields(file)
		if err != nil || value != strings.ToValidUTF8(value, "") {
			return
		}
		d.Set("description", value)
		text, err := d.Text()
		if err != nil {
			return
		}
		if again, after, err := parseFields(text); err != nil || after != (fields{before.Name, value}) || again.Body != d.Body {
			t.Errorf("%q gives %+v, %v", text, after, err)
		}
	})
}
