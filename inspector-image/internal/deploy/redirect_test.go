package deploy

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/disktest"
)

func redirect(to string) http.HandlerFunc {
	return http.RedirectHandler(to, http.StatusFound).ServeHTTP
}

func TestAMirrorGetsNoPasswordAndIsAskedForTheRest(t *testing.T) {
	t.Parallel()
	image := disktest.GPTImage(t, 512)
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, fmt.Sprint(r.URL, r.Header), "s3cret")
		assert.Empty(t, r.Header.Get("Authorization"))
		cut(2*mib, file(image))(w, r)
	})
	var asked atomic.Int32
	job := newJob(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		redirect(mirror+"/mirrored")(w, r)
	}), image)
	require.NoError(t, job.Run(t.Context()))
	assertWritten(t, image, disktest.Content(t, job.Disk.Path))
	assert.EqualValues(t, 1, asked.Load())
}

func TestAnExpiredRedirectIsAskedForAgain(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	synctest.Test(t, func(t *testing.T) {
		o := deployScripted(t, image, redirect("/a?s3cret"), cut(2*mib, file(image)), status(http.StatusForbidden), redirect("/b?s3cret"), file(image))
		require.NoError(t, o.err)
		assert.Equal(t, 1, o.count("resuming at"))
		assertWritten(t, image, o.disk)
	})
}

func TestRedirectsAreCounted(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	synctest.Test(t, func(t *testing.T) {
		hops := func(n int) script { return append(slices.Repeat(script{redirect("/next")}, n), file(image)) }
		assert.NoError(t, deployScripted(t, image, hops(10)...).err)
		assert.ErrorContains(t, deployScripted(t, image, hops(11)...).err, "redirects more than 10 times")
	})
}

func TestARedirectMustKeepHTTPS(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	secure := httptest.NewTLSServer(redirect(serve(t, file(image)) + "/?s3cret"))
	defer secure.Close()
	assertUntouched(t, newJob(t, secure.URL, image), "leads from https to http")
	assertUntouched(t, newJob(t, serve(t, redirect("ftp://127.0.0.1/s3cret")), image), "no http or https URL")
}

func TestADigestMayBeSHA512(t *testing.T) {
	image := disktest.GPTImage(t, 512)
	job := newJob(t, serve(t, file(image)), image)
	job.Params.TargetDigest = "sha512:" + strings.Repeat("0", 128)
	right := fmt.Sprintf("sha512:%x", sha512.Sum512(image))
	assertUnbootable(t, job, "have "+right)
	job.Params.TargetDigest = right
	assert.NoError(t, job.Run(t.Context()))
}
