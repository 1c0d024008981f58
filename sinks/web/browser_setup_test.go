package web_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// startNginx puts the manual's configuration in front of a server, and returns its URL. Under /sluice/, Ada and Grace
// sign on with the password "pass". Under /plain/, nginx only passes requests on.
func startNginx(t *testing.T, s server) string {
	path, _ := exec.LookPath("nginx")
	path, err := exec.LookPath(cmp.Or(path, "/usr/sbin/nginx"))
	fixture.Require(t, err == nil, "nginx")
	address := testbed.FreeAddress(t)

	manual := readFile(t, filepath.Join(fixture.Root(t), "docs", "dashboard.md"))
	documented := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindStringSubmatch(manual)[1]
	documented = strings.NewReplacer("http://127.0.0.1:8642", s.url, "SECRET", proxySecret).Replace(documented)
	config := writeFile(t, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { listen %s; %s location /plain/ { proxy_pass %s/; } }
		}`, address, documented, s.url))
	dir := filepath.Dir(config)
	require.NoError(t,
		os.WriteFile(filepath.Join(dir, "passwords"), []byte("Ada:{PLAIN}pass\nGrace:{PLAIN}pass\n"), 0o600))

	nginx := exec.CommandContext(t.Context(), path, "-p", dir, "-c", config, "-e", "stderr")
	nginx.Stderr = t.Output()
	require.NoError(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() }) // The end of the test has killed it.
	require.Eventually(t, func() bool {    // nginx writes this file once it listens.
		_, err := os.Stat(filepath.Join(dir, "nginx.pid"))
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	return "http://" + address
}

// browser is a tab that fails the test on a script's error, on anything that
// the content security policy blocks, and on a request to another host.
type browser struct {
	t   *testing.T
	ctx context.Context
	// url is what addresses are relative to.
	url string
}

func newBrowser(t *testing.T) browser {
	path, _ := exec.LookPath("chromium-headless-shell") // It has the same engine, and takes much less CPU.
	path, err := exec.LookPath(cmp.Or(path, "chromium"))
	fixture.Require(t, err == nil, "chromium")
	ctx, stop := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.StartTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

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
			if !strings.HasPrefix(e.Request.URL, "http://127.0.0.1:") && !strings.HasPrefix(e.Request.URL, "data:") {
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
	return browser{t: t, ctx: ctx}
}

// at returns the same tab for a subtest, with addresses relative to a URL.
func (b browser) at(t *testing.T, url string) browser { return browser{t, b.ctx, url} }

// patience is how long one step may take on a loaded machine.
const patience = 2 * time.Minute

func (b browser) step() context.Context {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.step(), actions...))
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	script := "(async () => String(await (" + expression + ")))()"
	result, err := chromedp.Run(b.step(), chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return result
}

func (b browser) text() string {
	return strings.Join(strings.Fields(b.eval("document.body.innerText")), " ")
}

// await waits for a condition, through any change of page.
func (b browser) await(condition string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		holds, err := chromedp.Run(b.step(), chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && holds
	}, patience, 40*time.Millisecond, condition)
}

// leave does what leads to another page, and waits for that page and for the panels that it fetches.
func (b browser) leave(act func()) {
	b.t.Helper()
	b.eval("window.left = true")
	act()
	b.await(
		`!window.left && document.readyState === "complete" && !document.querySelector(".sign-in[hidden], .deferred")`)
}

func (b browser) follow(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.leave(func() { b.do(action) })
}

func (b browser) open(address string) {
	b.t.Helper()
	b.leave(func() { b.eval(fmt.Sprintf("void setTimeout(() => location.assign(%q))", b.url+"/"+address)) })
}

// sendHeaders adds these to each of the tab's requests from now on.
func (b browser) sendHeaders(headers network.Headers) {
	_, err := chromedp.Call(b.ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: headers})
	require.NoError(b.t, err)
}
