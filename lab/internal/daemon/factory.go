package daemon

import (
	"bytes"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/provider/config"
)

// sharePassword gives all BMCs the same, so that one Secret opens the rack.
func sharePassword(hosts []*host) {
	password := rand.Text()
	for _, host := range hosts {
		host.BMC.Password = password
	}
}

// deliver writes the files that docs/operate/first-rack.md begins with, once.
func (d *daemon) deliver() error {
	dir := d.paths.Delivery()
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	rows := [][]string{{"Name", "BMC Address", "Boot MAC", "Zone", "Labels"}}
	for _, host := range d.hosts {
		h := host.registration()
		all := labels.Merge(h.Labels, labels.Set{state.HostLabel: h.Name})
		rows = append(rows, []string{h.Name, strings.TrimPrefix(h.URL, "https://"), host.NICs[0].MAC.String(), h.Zone, all.String()})
	}
	var sheet bytes.Buffer
	template, err := config.FS.ReadFile("templates/cluster-template.yaml")
	err = errors.Join(err, csv.NewWriter(&sheet).WriteAll(rows))
	for name, content := range map[string][]byte{
		"rack.csv": sheet.Bytes(), "bmc-password": []byte(d.hosts[0].BMC.Password + "\n"), "cluster-template.yaml": template,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return errors.Join(err, d.spec.Owner.Give(dir))
}
