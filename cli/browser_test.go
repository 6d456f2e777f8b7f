package cli_test

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/rogpeppe/go-internal/testscript"
)

// TestPagesInABrowser runs scripts that have these commands besides the usual ones:
//
//	load FILE            a page
//	open FILE            load it, and check that each column of each table sorts
//	click SELECTOR       with the mouse
//	type SELECTOR TEXT   with the keyboard
//	read SELECTOR        print the text of each match that can be seen, a line each
//	repeat N FILE        write a file's text N times over
//
// Each fails if the page has written to the console or asked for anything but itself.
func TestPagesInABrowser(t *testing.T) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("WARPLINE_TEST_BROWSER"), "chromium"))
	if err != nil {
		t.Skip("needs chromium on PATH, or a Chrome named by WARPLINE_TEST_BROWSER")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1400, 1000),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := new(browser)
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(cancel)
	testscript.Run(t, testscript.Params{
		Files:               []string{"testdata/browser/pages.txtar"},
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"load": b.command(1, b.load), "open": b.command(1, b.open), "read": b.command(1, b.read), "repeat": repeat,
			"click": b.command(1, func(_ *testscript.TestScript, args []string) error {
				return chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS(args[0])))
			}),
			"type": b.command(2, func(_ *testscript.TestScript, args []string) error {
				return chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS(args[0]), args[1]))
			}),
		},
	})
}

type browser struct {
	ctx context.Context

	mu       sync.Mutex
	requests []string
	console  []string
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			b.requests = append(b.requests, e.Request.URL)
		}
	case *log.EventEntryAdded:
		b.console = append(b.console, e.Entry.Text)
	case *runtime.EventConsoleAPICalled:
		b.console = append(b.console, "a call of console."+string(e.Type))
	case *runtime.EventExceptionThrown:
		b.console = append(b.console, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	}
}

func (b *browser) command(arguments int, do func(*testscript.TestScript, []string) error) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != arguments {
			ts.Fatalf("takes %d argument(s), and no !", arguments)
		}
		ts.Check(do(ts, args))
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.requests) != 1 || len(b.console) > 0 {
			ts.Fatalf("requests, of which the page is one: %q\nconsole: %q", b.requests, b.console)
		}
	}
}

// unsorted clicks each heading twice, and lists the columns that did not then run one way and the other.
const unsorted = `[...document.querySelectorAll("th")].filter(heading => {
	const directions = [0, 1].map(() => {
		heading.click();
		const cells = [...heading.closest("table").tBodies[0].rows].map(row => row.cells[heading.cellIndex]);
		const keys = cells.map(cell => Number(cell.dataset.key)).filter(key => !Number.isNaN(key));
		const steps = keys.length ? keys.slice(1).map((key, i) => key - keys[i])
			: cells.slice(1).map((cell, i) => cell.textContent.localeCompare(cells[i].textContent, undefined, {numeric: true}));
		return steps.every(step => heading.ariaSort === "ascending" ? step >= 0 : step <= 0) ? heading.ariaSort : "";
	});
	return directions.sort().join() !== "ascending,descending";
}).map(heading => heading.textContent)`

func (b *browser) load(ts *testscript.TestScript, args []string) error {
	b.mu.Lock()
	b.requests = nil
	b.mu.Unlock()
	return chromedp.Do(b.ctx, chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(ts.MkAbs(args[0]))}).String()))
}

func (b *browser) open(ts *testscript.TestScript, args []string) error {
	if err := b.load(ts, args); err != nil {
		return err
	}
	columns, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](unsorted))
	if len(columns) > 0 {
		return fmt.Errorf("these columns do not sort: %q", columns)
	} else if err != nil {
		return err
	}
	if text := ts.ReadFile(args[0]); strings.Contains(text, ">NaN") || strings.Contains(text, "+Inf") || strings.Contains(text, "%!") {
		return fmt.Errorf("%s shows a number that is none", args[0])
	}
	return b.load(ts, args)
}

func (b *browser) read(ts *testscript.TestScript, args []string) error {
	lines, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => (e.innerText ?? e.textContent).replace(/\s+/g, " ").trim())`, args[0])))
	for _, line := range lines {
		fmt.Fprintln(ts.Stdout(), line)
	}
	fmt.Fprint(ts.Stdout()) // an empty output replaces the last one too
	return err
}

func repeat(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(strings.Repeat(ts.ReadFile(args[1]), n)), 0o666))
}
