package deploy

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

const monday, tuesday = "Mon, 01 Jun 1998 00:00:00 GMT", "Tue, 02 Jun 1998 00:00:00 GMT"

func TestABrokenDownloadWritesTheSameDisk(t *testing.T) {
	image, other := disktest.GPTImage(t, 512), disktest.MBRImage(t)
	plain, tagged, old := file(image), file(image, "ETag", `"new"`), file(other, "ETag", `"old"`)
	dated, weak := file(image, "Last-Modified", tuesday), file(image, "ETag", `W/"1"`, "Last-Modified", tuesday)
	whole := sized(len(image), image)
	const early, late = 300, 2*mib + 7
	const fromEarly, fromLate = "bytes=300-", "bytes=2097159-"

	for name, c := range map[string]struct {
		script   script
		requests []string
		resumes  int
	}{
		"strong tag":       {script{cut(late, tagged), tagged}, []string{"", fromLate + ` "new"`}, 1},
		"date":             {script{cut(late, dated), dated}, []string{"", fromLate + " " + tuesday}, 1},
		"weak tag":         {script{cut(late, weak), weak}, []string{"", fromLate + " " + tuesday}, 1},
		"inside the table": {script{cut(early, plain), plain}, []string{"", fromEarly}, 1},
		"between chunks":   {script{cut(mib, plain), plain}, []string{"", "bytes=1048576-"}, 1},
		"before any byte":  {script{cut(0, plain), plain}, []string{"", ""}, 0},
		"stall":            {script{held(late, plain), plain}, []string{"", fromLate}, 1},
		"unknown size":     {script{cut(late, unsized(image)), plain}, []string{"", fromLate}, 1},
		"short range": {
			script{cut(early, plain), withHeader("Range", fmt.Sprint(fromEarly, late-1), plain), plain},
			[]string{"", fromEarly, fromLate},
			2,
		},
		"late server": {script{nil, disconnect, status(503), plain}, []string{"", "", ""}, 0},
		"outage": {
			script{cut(late, plain), nil, status(408), status(429), status(500), hang, plain},
			[]string{"", fromLate, fromLate, fromLate, fromLate, fromLate},
			1,
		},

		"no ranges":                   {script{cut(late, whole), whole}, []string{"", fromLate}, 0},
		"no ranges, inside the table": {script{cut(early, whole), whole}, []string{"", fromEarly}, 0},
		"new tag":                     {script{cut(late, old), tagged}, []string{"", fromLate + ` "old"`}, 0},
		"new tag, inside the table":   {script{cut(early, old), tagged}, []string{"", fromEarly + ` "old"`}, 0},
		"new date":                    {script{cut(late, file(other, "Last-Modified", monday)), dated}, []string{"", fromLate + " " + monday}, 0},
		"new tag, If-Range ignored":   {script{cut(late, old), withHeader("If-Range", "", tagged)}, []string{"", fromLate + ` "old"`, ""}, 0},
		"new size":                    {script{cut(late, file(other[:3*mib])), plain}, []string{"", fromLate, ""}, 0},
		"wrong range":                 {script{cut(late, plain), withHeader("Range", "bytes=5-", plain), plain}, []string{"", fromLate, ""}, 0},
		"nameless range":              {script{cut(late, plain), status(206), plain}, []string{"", fromLate, ""}, 0},
		"nothing left":                {script{cut(len(image), unsized(image)), plain}, []string{"", "bytes=3211264-", ""}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := deployScripted(t, image, c.script...)
				require.NoError(t, o.err)
				assert.Equal(t, c.requests, o.requests)
				assert.Equal(t, c.resumes, o.count("resuming at"))
				assert.Equal(t, 1, o.count("the digest matches"))
				assertWritten(t, image, o.disk)
			})
		})
	}
}

func TestProgressResetsTheTimeout(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	third := len(image) * 3 / 10
	for name, c := range map[string]struct {
		script script
		took   time.Duration
	}{
		"each answer is cut":  {script{cut(third, file(image))}, 3 * initialBackoff.Duration},
		"each answer is held": {script{held(100_000, file(image))}, 32 * (stallTimeout + initialBackoff.Duration)},
		"held for nine minutes": {
			slices.Concat(script{held(third, file(image))}, slices.Repeat(script{held(0, file(image))}, 8), script{file(image)}),
			9*stallTimeout + 27750*time.Millisecond,
		},
		"a new file is slow": {
			script{cut(3*mib, file(image, "ETag", `"old"`)), held(100_000, file(image, "ETag", `"new"`))},
			initialBackoff.Duration + 32*(stallTimeout+initialBackoff.Duration),
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := deployScripted(t, image, c.script...)
				require.NoError(t, o.err)
				assert.Equal(t, c.took, o.took)
			})
		})
	}
}

func TestADownloadWithNoProgressTimesOut(t *testing.T) {
	image, other := disktest.GPTImage(t, 512), disktest.GPTImage(t, 512)
	begun := cut(2*mib, file(image))
	for name, c := range map[string]struct {
		script  script
		want    string
		minutes int
		wiped   bool
	}{
		"never there":           {script{nil}, "no progress for 1m0s; check the image server: the image server does not answer: connection refused", 1, false},
		"never a word":          {script{hang}, "i/o timeout", 1, false},
		"always busy":           {script{status(503)}, "no progress for 10m0s; check the image server: images.test answered 503", 10, false},
		"no ranges, always cut": {script{cut(mib/8, sized(len(image), image))}, "broke off at 0 MiB (4%): unexpected EOF", 10, false},
		"gone":                  {script{begun, nil}, "connection refused", 10, true},
		"held for good":         {script{begun, held(0, file(image))}, "broke off at 2 MiB (65%)", 10, true},
		"deleted":               {script{begun, http.NotFound}, "404 Not Found; check targetImageURL", 0, true},
		"moved in a circle":     {script{begun, http.RedirectHandler("/os.raw", http.StatusFound).ServeHTTP}, "redirects more than 10 times", 0, true},
		"replaced unnoticed":    {script{begun, file(other)}, "image digest mismatch", 0, true},
		"replaced by a page":    {script{begun, unsized([]byte("<html>"))}, "an HTML or XML page", 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := deployScripted(t, image, c.script...)
				require.ErrorContains(t, o.err, c.want)
				assert.Equal(t, c.minutes, int(o.took.Minutes()))
				if c.wiped {
					assertBlankEnds(t, o.disk)
				} else {
					assert.True(t, bytes.Equal(oldContent, o.disk), "the disk was changed")
				}
			})
		})
	}
}

func TestTheConsoleShowsProgressStallsAndResumes(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	slow := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(image)))
		for part := range slices.Chunk(image, mib) {
			time.Sleep(6 * time.Second)
			_, _ = w.Write(part)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []string{
			"writing the image to vda (0.0 GB)",
			"2 MiB (65%) written",
			"the download has stalled: no data for 10s",
			"the download has stalled: no data for 20s",
			"the download has stalled: no data for 30s",
			"the download has stalled: no data for 40s",
			"the download has stalled: no data for 50s",
			"the download broke off at 2 MiB (65%): read pipe: i/o timeout; trying again in 250ms",
			"resuming at 2 MiB (65%)",
			"3 MiB (97%) written",
			"3 MiB (100%) written, and the digest matches",
			"writing the bootstrap data and the partition table",
		}, deployScripted(t, image, held(2*mib, slow), file(image)).console)
	})
}
