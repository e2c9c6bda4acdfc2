package sim

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/imagedigest"
	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/vms"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

const (
	downloadTimeout = 30 * time.Minute
	// maxFailures is how many requests in a row may fail without a byte.
	maxFailures = 10
	// maxUserDataLines is as in the tiny OS.
	maxUserDataLines = 1000
)

const osDiskName = "vda"

// disk stands for the last image that was written. It keeps only its digest.
type disk struct {
	// writes counts the deploys that have begun, each of which wipes it.
	writes                       int
	digest, providerID, userData string
	// runs says that the Node has its system.
	runs bool
}

func (s *Server) ReadDisk(context.Context) (vms.DiskContent, error) {
	content, image := s.host.Content(osDiskName), s.image()
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v %#v", content, image))
	return vms.DiskContent{Checksum: fmt.Sprintf("%x", sum), Bootable: image.digest != "", Blank: content == simhost.Content{}}, nil
}

// image returns the one that was written last, unless an erase has begun since.
func (s *Server) image() disk {
	if content := s.host.Content(osDiskName); content.ProviderID == "" || content.Erasing {
		return disk{}
	}
	return *s.disk.Load()
}

func (s *Server) DiskVersions() ([]int64, error) { return []int64{int64(s.disk.Load().writes)}, nil }

func (s *Server) IsBlank(context.Context, int) (bool, error) {
	return s.host.Content(osDiskName) == simhost.Content{}, nil
}

// write downloads the whole image and checks it, and throws it away.
func (s *Server) write(ctx context.Context, params wire.Params, userData []byte) error {
	if s.namedDataDisk(params) != nil {
		return nil // The server does not start from that disk.
	}
	if err := s.checkDisk(); err != nil {
		return err
	}
	wiped := &disk{writes: s.disk.Load().writes + 1}
	s.disk.Store(wiped)
	if err := s.Node.Wipe(); err != nil {
		return err
	}
	digest, err := s.download(ctx, params.Target, params.TargetDigest)
	if err != nil {
		return fmt.Errorf("image fetch failed: %w", err)
	}
	if !strings.EqualFold(digest, params.TargetDigest) {
		return fmt.Errorf("image digest mismatch: the bytes served have %s; correct the image or targetImageDigest", digest)
	}
	if err := s.checkDisk(); err != nil {
		return err
	}
	runs, err := s.install(ctx, digest, params, userData)
	if err != nil {
		return fmt.Errorf("the lab cannot make a container of the image: %w", err)
	}
	s.disk.CompareAndSwap(wiped, &disk{writes: wiped.writes, digest: digest, providerID: params.ProviderID, userData: string(userData), runs: runs})
	return nil
}

// download returns an image's digest, by the algorithm of the expected one. It resumes where a request breaks off.
func (s *Server) download(ctx context.Context, address, expected string) (string, error) {
	sum, err := imagedigest.Like(expected)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	offset, failures := int64(0), 0
	delay := wait.DelayFunc(func() time.Duration { return time.Duration(failures) * time.Second })
	err = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		n, err := s.fetch(ctx, address, offset, sum)
		if offset += n; n > 0 {
			failures = 0
		} else if failures++; failures == maxFailures || errors.Is(err, errBadURL) {
			return true, err
		}
		return err == nil, nil
	})
	return sum.String(), err
}

var errBadURL = errors.New("check targetImageURL")

// fetch keeps the address out of its errors, since it may hold a password.
func (s *Server) fetch(ctx context.Context, address string, offset int64, to io.Writer) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, errBadURL
	}
	wanted := http.StatusOK
	if offset > 0 {
		wanted = http.StatusPartialContent
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	transport := &http.Transport{DialContext: s.dial, DisableKeepAlives: true, DisableCompression: true}
	// Like the inspector, a client follows a limited number of redirects.
	response, err := (&http.Client{Transport: transport}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, failure.Err
	}
	defer response.Body.Close()
	if response.StatusCode != wanted {
		return 0, fmt.Errorf("%s answered %s; %w", request.URL.Host, response.Status, errBadURL)
	}
	return io.Copy(to, response.Body)
}

// startDisk returns what the tiny OS would print, if that is on the disk.
func (s *Server) startDisk() []string {
	content := s.image()
	switch {
	case content.digest == "" || s.diskFailed.Load():
		return []string{"sim: no bootable disk"}
	case content.runs:
		return []string{"sim: starting the OS as a container"}
	case !s.config.IsTiny(content.digest):
		return []string{"sim: the disk holds " + content.digest + ", which this simulated host cannot run"}
	}
	lines := []string{tiny.ProviderIDPrefix + content.providerID}
	for line := range strings.Lines(content.userData) {
		if len(lines) <= maxUserDataLines {
			lines = append(lines, tiny.UserDataPrefix+printable.Line(strings.TrimRight(line, "\r\n")))
		}
	}
	return append(lines, tiny.ReadyLine)
}

const dataDiskName, dataDiskContents = "vdb", "vfat DATA"

// DataDisk is as vms.DataDisk.
type DataDisk struct{ server *Server }

// AddDataDisk gives the server a second, smaller disk, which its inspector reports as
// holding a file system.
func (s *Server) AddDataDisk() *DataDisk {
	d := &DataDisk{server: s}
	s.host.SetContent(dataDiskName, simhost.Content{Foreign: true})
	s.data.Store(d)
	return d
}

func (d *DataDisk) Intact(context.Context) (bool, error) {
	return d.server.host.Content(dataDiskName) == simhost.Content{Foreign: true}, nil
}

func (d *DataDisk) Remove(context.Context) error {
	d.server.data.CompareAndSwap(d, nil)
	return nil
}

// namedDataDisk returns the data disk if the provider has asked for it. Like the real
// inspector, the simulated one takes it in no other case.
func (s *Server) namedDataDisk(params wire.Params) *DataDisk {
	name := params.Disk
	if params.DiskHints != nil {
		name = params.DiskHints.DeviceName
	}
	if path.Base(name) != dataDiskName {
		return nil
	}
	return s.data.Load()
}

// addDataDiskTo completes the inspector's report.
func (s *Server) addDataDiskTo(report *wire.Report, params wire.Params) {
	if s.data.Load() == nil {
		return
	}
	s.config.Console.Println("inspector: found " + dataDiskName + ": " + dataDiskContents)
	report.Disks = slices.Concat(report.Disks, []wire.Disk{{Name: dataDiskName, SizeGB: report.Disks[0].SizeGB / 2, Contents: dataDiskContents}})
	if s.namedDataDisk(params) != nil {
		report.TargetDisk = dataDiskName
	}
}
