// Package page builds HTML pages that stand alone: one file, with no request to any other. All text is escaped.
package page

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

//go:embed page.css
var style string

//go:embed page.js
var script string

// Mark is how a written page starts.
const Mark = `<!doctype html><html lang="en" class="warpline">`

// Content is what a section shows: a [Table], [Notes], a chart, or any other node of HTML.
type Content = g.Node

// Page is a title, a row of headline figures, and sections.
type Page struct {
	Title, Subtitle string
	Figures         Figures
	Sections        []Section
	Footer          string
}

// Section is a card with a heading. One with no content is left out.
type Section struct {
	Title, Note string
	Half        bool // it shares its row with a neighbour
	Content     Content
}

// Figure is a headline number.
type Figure struct{ Value, Label string }

// Figures is a row of them.
type Figures []Figure

// Render writes HTML.
func (f Figures) Render(w io.Writer) error {
	return h.Dl(h.Class("figures"), g.Map(f, func(figure Figure) g.Node {
		return h.Div(h.Dt(g.Text(figure.Label)), h.Dd(g.Text(figure.Value)))
	})).Render(w)
}

// Write prints the whole document.
func (p Page) Write(out io.Writer) error {
	// Even text that escaped its quoting could then neither run nor fetch anything.
	hash := sha256.Sum256([]byte(script))
	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(hash[:]))
	w := bufio.NewWriter(out)
	err := h.Doctype(h.HTML(h.Lang("en"), h.Class("warpline"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content(policy)),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Link(h.Rel("icon"), h.Href("data:,")),
			h.TitleEl(g.Text(p.Title+" · Warpline")),
			h.StyleEl(g.Raw(style)),
		),
		h.Body(
			h.Header(h.H1(g.Text(p.Title)), h.P(g.Text(p.Subtitle)), p.Figures),
			h.Main(sections(p.Sections, h.H2)),
			h.Footer(g.Text(p.Footer)),
			h.Script(g.Raw(script)),
		),
	)).Render(w)
	if err != nil {
		return err
	}
	return w.Flush()
}

func sections(all []Section, heading func(...g.Node) g.Node) g.Node {
	return h.Div(h.Class("sections"), g.Map(all, func(s Section) g.Node {
		if s.Content == nil {
			return nil
		}
		return h.Section(g.If(s.Half, h.Class("half")), g.If(s.Title != "", heading(g.Text(s.Title))),
			g.If(s.Note != "", Remark(s.Note)), s.Content)
	}))
}

// Note is a point that a page makes.
type Note struct {
	Title, Badge string
	Link, RowID  string // words that lead to a [Row]
	Text         string
	Places       []string // in code
	Advice       string
	Warns        bool // of a fault
}

// Notes is a list of them, in order of weight.
type Notes []Note

// Render writes HTML.
func (n Notes) Render(w io.Writer) error {
	return h.Ol(h.Class("notes"), g.Map(n, func(note Note) g.Node {
		return h.Li(g.If(note.Warns, h.Class("warns")), g.If(note.Badge != "", h.Mark(g.Text(note.Badge))), h.Strong(g.Text(note.Title)),
			g.If(note.Link != "", h.A(h.Href("#"+note.RowID), g.Text(note.Link))), h.P(g.Text(note.Text)),
			g.Map(note.Places, func(place string) g.Node { return h.Code(g.Text(place)) }),
			g.If(note.Advice != "", h.P(h.Class("advice"), g.Text(note.Advice))))
	})).Render(w)
}

// colours is how many the style sheet has.
const colours = 10

// Colour is the class that gives an element the n-th colour of the palette.
func Colour(n int) string { return fmt.Sprint("c", n%colours) }

// Legend names the palette's colours in order. An empty name skips its colour.
type Legend []string

// Index is a name's colour. A new name is added.
func (l *Legend) Index(name string) int {
	if !slices.Contains(*l, name) {
		*l = append(*l, name)
	}
	return slices.Index(*l, name)
}

// Render writes HTML.
func (l Legend) Render(w io.Writer) error {
	var keys g.Group
	for i, name := range l {
		if name != "" {
			keys = append(keys, h.Li(h.Class(Colour(i)), g.Text(name)))
		}
	}
	return h.Ul(h.Class("legend"), keys).Render(w)
}

// Stacked puts contents under each other.
func Stacked(contents ...Content) Content { return h.Div(h.Class("stacked"), g.Group(contents)) }

// Remark is a line of small print.
func Remark(text string) Content { return h.P(h.Class("note"), g.Text(text)) }
