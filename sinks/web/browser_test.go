package web_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

// browser is a tab that fails the test on a script's error, on anything that
// the content security policy blocks, and on a request to another host.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func newBrowser(t *testing.T, s server) browser {
	path, err := exec.LookPath("chromium")
	fixture.Require(t, err == nil, "chromium")
	ctx, stop := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.StartTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var faults []string
	err = chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Text)
		case *log.EventEntryAdded:
			if e.Entry.Source == log.EntrySourceSecurity {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, s.url) && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "a request for "+e.Request.URL)
			}
		}
	})
	// Chromium's sandbox does not work in every container.
	fixture.Require(t, err == nil, fmt.Sprintf("a chromium that starts (%v)", err))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, faults)
	})
	return browser{t, ctx, s.url}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

func (b browser) open(address string) {
	b.t.Helper()
	b.eval("window.left = true")
	b.eval(fmt.Sprintf("void setTimeout(() => location.assign(%q))", b.url+"/"+address))
	b.await(`!window.left && document.readyState === "complete" && !document.querySelector(".sign-in[hidden]")`)
}

// follow does what leads to another page, and waits for it.
func (b browser) follow(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.eval("window.left = true")
	b.do(action)
	b.await(`!window.left && document.readyState === "complete"`)
}

// await waits for a condition, through any change of page.
func (b browser) await(condition string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && holds
	}, time.Minute, 20*time.Millisecond, condition)
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	script := "(async () => String(await (" + expression + ")))()"
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return result
}

func (b browser) text() string { return b.eval("document.body.innerText") }

func testInBrowser(t *testing.T, s server) {
	b := newBrowser(t, s)

	// A shared address asks for the token, and then opens.
	b.open("user?user=ada&" + march)
	assert.NotContains(t, b.text(), "ada")
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=token]"), token+kb.Enter))
	assert.Equal(t, "ada", b.eval(`document.querySelector("h1").innerText`))

	// The keyboard moves through a chart, shows its values, and leads to the jobs.
	b.do(chromedp.Focus(chromedp.CSS(".columns > a:last-child")),
		chromedp.KeyEvent(kb.Home), chromedp.KeyEvent(kb.ArrowRight))
	tip := b.eval(`document.activeElement.querySelector(".tip").innerText`)
	assert.Equal(t, "Sun 2 Mar 2025 A100-SXM4-40GB 112", strings.Join(strings.Fields(tip), " "))
	assert.Equal(t, "grid", b.eval(`getComputedStyle(document.activeElement.querySelector(".tip")).display`))
	b.follow(chromedp.KeyEvent(kb.Enter))
	assert.Regexp(t, `RGU-hours\s+112\s`, b.text())

	// The form filters, and a heading sorts.
	b.open("jobs?" + march)
	b.do(chromedp.Click(chromedp.CSS(".controls summary")))
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=user]"), "bob"+kb.Enter))
	b.follow(chromedp.Click(chromedp.CSS(`th a[href*="sort=-elapsed"]`)))
	assert.Equal(t, []string{"bob"}, owners(b.text()))
	assert.Contains(t, b.eval(`document.querySelector("tbody tr").innerText`), "into-april")

	// The slow panels follow the page, and a live page replaces the rest of its content.
	b.open("account?account=vision&" + march)
	b.do(chromedp.WaitVisible(chromedp.CSS(`[data-source="awards"] table`)))
	assert.Equal(t, "Left out,Steady use,Its share", b.eval(`(document.querySelector(".figures").remove(), refresh())
		.then(() => document.body.innerText.match(/Left out|Steady use|Its share/g))`))

	// Marks take their colours from the style sheet, in both schemes.
	const colours = `[getComputedStyle(document.body).backgroundColor,
		getComputedStyle(document.querySelector("path.bar")).fill]`
	assert.Equal(t, "rgb(245, 246, 248),rgb(0, 114, 178)", b.eval(colours))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	require.NoError(t, err)
	assert.Equal(t, "rgb(15, 19, 24),rgb(47, 143, 208)", b.eval(colours))

	// Names stay text, and no page is wider than a phone.
	b.do(chromedp.EmulateViewport(360, 740))
	for address, names := range map[string][]string{
		"?" + march:     {markupLab, sqlName, formulaName},
		"jobs?user=mal": {markupName, markupLab, sqlName, formulaName},
		"account?" + march + "&account=" + url.QueryEscape(markupLab): {markupName, markupLab},
		"job?cluster=lab&job=21":               {markupName, markupLab},
		"supervisors":                          {"../Alan <b>"},
		"?from=" + url.QueryEscape(markupName): {"onerror"},
		"cluster?cluster=lab":                  {"Capacity"},
		"array?cluster=lab&array=10":           {"10_1"},
		"awards":                               {"vision"},
		"rates":                                {"a100"},
		"health":                               {"mystery"},
	} {
		b.open(address)
		for _, name := range names {
			assert.Contains(t, b.text(), name, address)
		}
		assert.Equal(t, "0 images, 1 script, 360 wide", b.eval("`${document.images.length} images, "+
			"${document.scripts.length} script, ${document.documentElement.scrollWidth} wide`"), address)
	}

	// Signed out and behind the proxy, Ada tries Eve's jobs.
	b.follow(chromedp.Click(chromedp.CSS(".top button")))
	assert.Contains(t, b.text(), "Usage data is personal")
	_, err = chromedp.Call(b.ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{
		Headers: network.Headers{auth.ProxySecretHeader: proxySecret, "X-Name": "Ada", "X-Login": "ada"},
	})
	require.NoError(t, err)
	for address, sees := range map[string][]string{
		"jobs": {"ada"}, "jobs?user=eve": nil, "job?cluster=lab&job=3": nil, "health": nil,
	} {
		b.open(address)
		assert.Equal(t, sees, owners(b.text()), address)
	}
}
