package page

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// filterRows is the most rows that need no search box.
const filterRows = 12

// Table sorts by any column when its heading is clicked.
type Table struct {
	Headings []string
	Rows     []Row
	Legend   Legend // of its stacks
}

// Row is a cell for each heading. If it has an ID, a click on it or a link to "#ID" shows its details under the table.
type Row struct {
	Cells    []Cell
	ID       string
	Title    string // of the details
	Details  []Section
	Selected bool // when the page opens
}

// Add appends a row with no details.
func (t *Table) Add(cells ...Cell) { t.Rows = append(t.Rows, Row{Cells: cells}) }

// OrNothing is nil if the table has no rows, so that its section is left out.
func (t Table) OrNothing() Content {
	if len(t.Rows) == 0 {
		return nil
	}
	return t
}

// Cell is one value of a table.
type Cell struct {
	class string
	key   float64 // to sort by, if it has a class but "name"
	body  g.Node
}

const (
	nameClass = "name"
	missing   = "–"
)

// Text is a cell of words.
func Text(text string) Cell { return Cell{body: g.Text(text)} }

// Name is a cell that is cut to its column, and shows its full form under the pointer.
func Name(short, full string) Cell {
	return Cell{class: nameClass, body: g.Group{h.Title(cut(full)), g.Text(short)}}
}

// cut bounds a name, of which a page may hold thousands. A template's can run to many kilobytes.
func cut(name string) string { return fmt.Sprintf("%.400s", name) }

// Key is a cell of words after a patch of the palette's n-th colour.
func Key(n int, text string) Cell { return Cell{body: h.Span(h.Class("key "+Colour(n)), g.Text(text))} }

// Number is a cell that shows text and sorts by value. A NaN is shown as a dash, and sorts last.
func Number(value float64, text string) Cell {
	if math.IsNaN(value) {
		text = missing
	}
	return Cell{"n", value, g.Text(text)}
}

// Count is a [Number] with commas between its thousands.
func Count[N ~int | ~int64](n N) Cell { return Number(float64(n), humanize.Comma(int64(n))) }

// Fixed is a [Number] with so many decimals.
func Fixed(value float64, decimals int) Cell {
	return Number(value, strconv.FormatFloat(value, 'f', decimals, 64))
}

// Percent is a [Number] for a share of 1.
func Percent(share float64) Cell { return Number(share, fmt.Sprintf("%.0f%%", 100*share)) }

// Bar is a cell with a bar that fills a share of it.
func Bar(share float64, text string) Cell {
	if math.IsNaN(share) {
		return Cell{"bar", share, g.Text(missing)}
	}
	return Cell{"bar", share, g.Group{h.Style(fmt.Sprintf("--share:%.3f", min(1, max(0, share)))), g.Text(text)}}
}

// Share is a [Bar] that shows its share as a percentage.
func Share(share float64) Cell { return Bar(share, fmt.Sprintf("%.0f%%", 100*share)) }

// Stack is a cell with a bar of parts, one for each name in the legend. It sorts by its largest part.
func Stack(legend Legend, parts []float64) Cell {
	var total float64
	for _, part := range parts {
		total += part
	}
	var pieces g.Group
	for i, part := range parts {
		if share := 100 * part / total; share >= 0.5 {
			pieces = append(pieces, h.I(h.Class(Colour(i)), h.Style(fmt.Sprintf("flex:%.0f", share)), h.Title(fmt.Sprintf("%s %.0f%%", legend[i], share))))
		}
	}
	largest := slices.Max(parts)
	return Cell{"stack", largest/total - float64(slices.Index(parts, largest)), h.Div(pieces)}
}

func (c Cell) node() g.Node {
	switch c.class {
	case "":
		return h.Td(c.body)
	case nameClass:
		return h.Td(h.Class(c.class), c.body)
	}
	return h.Td(h.Class(c.class), h.Data("key", strconv.FormatFloat(c.key, 'g', 12, 64)), c.body)
}

// Render writes HTML.
func (t Table) Render(w io.Writer) error {
	var headings g.Group
	for i, heading := range t.Headings {
		class := ""
		if len(t.Rows) > 0 {
			class = t.Rows[0].Cells[i].class
		}
		headings = append(headings, h.Th(g.If(class == "n" || class == "bar", h.Class(class)), h.Button(g.Text(heading))))
	}
	opens := slices.ContainsFunc(t.Rows, func(r Row) bool { return r.ID != "" })
	return h.Div(h.Class("table"),
		g.If(len(t.Rows) > filterRows, h.Input(h.Type("search"), h.Placeholder("Filter rows"), h.Aria("label", "Filter rows"))),
		h.Div(h.Class("scroll"), h.Table(h.THead(h.Tr(headings)), h.TBody(g.Map(t.Rows, Row.node)))),
		g.If(t.Legend != nil, t.Legend),
		g.If(opens, g.Group{h.Div(h.Class("details")), g.Map(t.Rows, Row.template)}),
	).Render(w)
}

func (r Row) node() g.Node {
	return h.Tr(g.If(r.ID != "", g.Group{h.Data("opens", r.ID), h.TabIndex("0")}), g.If(r.Selected, h.Class("selected")), g.Map(r.Cells, Cell.node))
}

// template holds the details where a browser does not even parse them until they are asked for. Since all text is
// escaped, nothing in them can end the element.
func (r Row) template() g.Node {
	if r.ID == "" {
		return nil
	}
	return h.Script(h.Type("text/html"), h.ID(r.ID), h.H2(h.Title(cut(r.Title)), g.Text(cut(r.Title))), sections(r.Details, h.H3))
}
