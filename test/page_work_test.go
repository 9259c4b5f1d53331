package test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestPageShowsTheRestOfTheProduct(t *testing.T) {
	t.Parallel()
	chromium := startChromium(t)
	for name, check := range map[string]func(context.Context, *testing.T){
		"ModelsAndZones": pageShowsModelsAndZones, "OnlyADataset": pageShowsOnlyADataset,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(chromium, t)
		})
	}
}

// inCard is an expression for the text of a part of a model's or a dataset's card. Each fact reads "term value;".
func inCard(name, selector string) string {
	return fmt.Sprintf(`$$(".work").filter(card => card.querySelector("h3").textContent === %q)
		.flatMap(card => [...card.querySelectorAll(%q)])
		.map(e => e.matches("dl div") ? e.firstChild.textContent + " " + e.lastChild.textContent + ";" : e.textContent)
		.join(" ")`, name, selector)
}

// walker finds one box, which goes from the left of a 64×48 picture to its right, and stays there.
func walker(request *client.Message) (outputs, error) {
	x := float32(min(4+request.Samples[0].Index, 44))
	return outputs{
		"boxes":  tensor.Of([]float32{x, 10, x + 16, 40}, 1, 1, 4),
		"scores": tensor.Of([]float32{0.9}, 1, 1), "classes": tensor.Of([]int32{0}, 1, 1),
	}, nil
}

func pageShowsModelsAndZones(chromium context.Context, t *testing.T) {
	url := stockServer(t)
	serve(t, url, "people", walker)
	serve(t, url, "people", walker)
	serve(t, url, "slow", slowly)
	serve(t, url, "raises", func(*client.Message) (outputs, error) { return nil, errors.New(markup) })
	conn := testnats.Connect(t, url)
	_, err := conn.QueueSubscribe("plain", "any", func(m *nats.Msg) { _ = m.Respond([]byte("a cat")) })
	must(t, errors.Join(err, conn.Flush()))
	origin := startDaemon(t, `
nats: {url: %q}
http: '127.0.0.1:0'
defaults: {source: 'lavfi:color=gray:s=64x48:r=20', live: true}
streams:
  shop:
    live: false
    pipeline: [detect: {subject: people, timeout: 1m}, nms: boxes, tracker,
               zones: {lines: {door: [[32, 0], [32, 48]]}, areas: {till: [[40, 0], [64, 0], [64, 48], [40, 48]]}}]
  hurried: {pipeline: [detect: {subject: slow, timeout: 1m}]}
  yard:
    fps: 2
    outputs:
      a: [detect: nobody]
      b: [detect: {subject: raises, timeout: 1m}]
      c: [detect: {subject: plain, timeout: 1m}]
`, url).httpURL()
	tab := openTab(chromium, t, origin)

	tab.await(`$$("#troubles button").map(button => button.textContent)`,
		"Model nobody: No worker,Model raises: Model is failing,Model slow: Workers too slow")
	tab.until(`document.title.includes("No worker")`,
		inCard("nobody", "dl div")+`.startsWith("Workers 0;")`,
		inCard("nobody", ".advice")+`.includes("Start a worker")`,
		inCard("raises", ".problem")+fmt.Sprintf(".endsWith(%q)", markup),
		`/^Workers 1;.* Frames wait \d.*; An answer takes \d.*; Time at its limit \d+%;/
			.test(`+inCard("slow", "dl div")+`)`,
		`/^Workers 2; Answers [1-9].* \d ready, \d busy;.* with no error;/.test(`+inCard("people", "dl div")+`)`,
		`/^Workers 1 or more;.*cannot be counted/.test(`+inCard("plain", "dl div")+`)`)
	tab.want(`$("#planted")`, "null")
	tab.click("#troubles button:last-child")
	tab.want(`document.activeElement.querySelector("h3").textContent`, "slow")
	wantPlainWords(tab)
	wantLegiblePage(tab)
	wantTidyAtEveryWidth(tab)

	tab.click(`#models a[href="#stream=shop"]`)
	tab.await(`rows(".views .zones")`, "door|1|0\ntill|1|1")
	tab.await(`text(card("shop") + ".about")`, "till: 1 inside · door: 1 crossed")
	tab.want(`$$("#sound .about").some(about => about.scrollWidth > about.clientWidth)`, "false")
	tab.until(`/^Counted since the stream started \d+\s(s|min) ago, on /.test(text("#detail .zones p"))`)
	wantTidyAtEveryWidth(tab)
}

func pageShowsOnlyADataset(chromium context.Context, t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 40, 10)
	released, release := context.WithCancel(t.Context())
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-released.Done()
		http.ServeFile(w, r, clip)
	}))
	defer web.Close()
	defer release()
	rows := []string{clip + ",cat", write(t, markup+".mp4", "no video") + ",cat", web.URL + "/far.mp4,dog"}
	url := stockServer(t)
	daemon := startDaemon(t, "nats: {url: %q}\nhttp: '127.0.0.1:0'\n"+
		"datasets: {d: {manifest: %q, cache: %q, on_error: skip, batch_size: 2, frame_cache: {folder: %q, gib: 1}}}",
		url, write(t, "list.csv", strings.Join(rows, "\n")), t.TempDir(), t.TempDir())
	tab := openTab(chromium, t, daemon.httpURL())
	tab.await(`text("#verdict")`, "The dataset is being indexed")
	tab.want(`[text("#controls"), text("#models"), text("#nothing")]`, ",,")
	release()
	tab.await(`text("#verdict")`, "The dataset is ready, and no trainer reads")
	tab.click("#datasets summary")
	tab.until(`/^1 video left out/.test(text("#datasets summary"))`,
		fmt.Sprintf(`text("#datasets .mistakes").includes(%q)`, markup+".mp4: "))

	train(t, url, 0, 3, 1, 0)
	train(t, url, 1, 3, 20, time.Second)
	tab.await(`$$(".trainer p").map(p => p.textContent)`,
		"Rank 0 of 2gpu1 · process 4242,Rank 1 of 2gpu1 · process 4242")
	tab.until(
		`/^Epoch 3; Batch 1 of 20; Samples [1-9].*; Waits 0%; Last asked \d/.test(`+inCard("d", ".trainer dl div")+`)`,
		`/Frame cache .* of 1\sGiB · it had/.test(`+inCard("d", "dl div")+`)`,
		`text("#datasets .problem").startsWith("rank 1 waits for batches")`)
	tab.want(`[text("#verdict"), document.title.startsWith("Trainer waits"), $$(".trainer.bad").length]`,
		"The dataset has a problem,true,1")
	wantLegiblePage(tab)
	wantTidyAtEveryWidth(tab)
	tab.wantOnlySoundRequestsTo(daemon.httpURL())
}
