package release

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

const noticesIntro = `These parts of the release are Debian's, unchanged. Each is named with its source
package, which Debian's snapshot archive keeps. Their licences follow.

`

const firmwareNotice = `The firmware in initrd.img
    The source packages firmware-free and firmware-nonfree. Much of it has no
    source code. The licences are in the ramdisk, under /usr/share/doc:
    zstd -dc initrd.img | cpio -i --to-stdout 'usr/share/doc/*/copyright'
`

// commonLicence matches where a copyright file leaves a licence's text to base-files.
var commonLicence = regexp.MustCompile(`usr/share/common-licenses/[\w.-]*\w`)

// notices says which files come from Debian, where their source is, and on what terms.
func notices(in Inputs) ([]byte, error) {
	var list, terms []byte
	quote := func(title string, text []byte) {
		terms = fmt.Appendf(terms, "\n%s\n%s\n\n%s", title, strings.Repeat("=", len(title)), text)
	}
	for _, part := range []struct{ files, directory string }{
		{"vmlinuz, and the kernel modules in initrd.img", in.Kernel},
		{"ipxe.pxe and snponly.efi", in.IPXE},
		{"The CA roots in beskar7-manager.tar", in.CARoots},
	} {
		o, err := unpacked(part.directory).origin()
		if err != nil {
			return nil, err
		}
		list = fmt.Appendf(list, "%s\n    %s %s\n", part.files, o.source, o.version)
		quote("Copyright of "+o.source, o.copyright)
	}

	shipped, err := unpacked(in.Licences).find("usr/share/common-licenses/*")
	if err != nil {
		return nil, err
	}
	named := commonLicence.FindAllString(string(terms), -1)
	for _, file := range shipped {
		if !slices.Contains(named, file) {
			continue
		}
		text, err := unpacked(in.Licences).read(file)
		if err != nil {
			return nil, err
		}
		quote("The licence "+path.Base(file), text)
	}
	return slices.Concat([]byte(noticesIntro), list, []byte(firmwareNotice), terms), nil
}
