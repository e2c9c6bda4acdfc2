package checksum

import (
	"encoding/binary"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	right, wrong = strings.Repeat("ab", 32), strings.Repeat("cd", 32)
	osRaw        = []string{"os.raw"}
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func clearSigned(list string) string {
	return "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + list +
		"\n-----BEGIN PGP SIGNATURE-----\n\niQIzBAEBCAAdFiEE\n=Xk1b\n-----END PGP SIGNATURE-----\n"
}

var goodFiles = map[string]string{
	"bare":               "# made today\n" + strings.ToUpper(right) + "\n",
	"text":               wrong + "  other.raw\n" + right + "  os.raw\n",
	"binary":             right + " *./os.raw",
	"tagged":             "SHA256 (os.raw) = " + right,
	"OpenSSL":            "SHA2-256(os.raw)= " + right,
	"several algorithms": "MD5 (os.raw) = " + wrong[:32] + "\nSHA3-256 (os.raw) = " + wrong + "\nSHA256 (os.raw) = " + right,
	"duplicate":          right + "  os.raw\nSHA256 (os.raw) = " + right,
	"stray blanks":       " \t" + right + "\u00a0\tos.raw \n",
	"Notepad":            "\uFEFF" + right + "  os.raw\r\n\r\n",
	"joined":             wrong + "  other.raw\r\n\uFEFF" + right + "  os.raw\r\n\x1a",
	"CR":                 wrong + "  other.raw\r" + right + "  os.raw\r",
	"NUL":                wrong + "  other.raw\x00" + right + "  os.raw\x00",
	"PowerShell":         inUTF16(binary.LittleEndian, "\uFEFF"+strings.ToUpper(right)+`  .\os.raw`+"\r\n"),
	"PowerShell, bare":   inUTF16(binary.LittleEndian, "\uFEFF"+strings.ToUpper(right)+"\r\n"),
	"big-endian":         inUTF16(binary.BigEndian, "\uFEFF"+right+"  os.raw"),
	"Git for Windows":    `\` + right + ` *.\\os.raw`,
	"clear-signed":       clearSigned("# os.raw: 1 bytes\nSHA256 (os.raw) = " + right),
	"clear-signed, bare": clearSigned(right),
}

var badFiles = map[string]error{
	"":                      errEmpty,
	"#" + right + " os.raw": errEmpty,
	"<!DOCTYPE html>\n<p>":  errWebPage,
	"Algorithm Hash Path\nSHA256 " + right + ` C:\os.raw`: errFormat,
	inUTF16(binary.LittleEndian, right+"  os.raw"):        errFormat, // It has no byte order mark.
	right + "  os.raw.gz":                                 errNotListed,
	right + "  OS.raw":                                    errNotListed,
	right + "  ./":                                        errNotListed,
	right + "  old/os.raw":                                errInDirectory,
	right + `  C:\images\os.raw`:                          errInDirectory,
	right + right[:32] + "  os.raw\n" + right + "  x":     errAlgorithm,
	right[1:]:                                   errAlgorithm,
	"BLAKE2s (os.raw) = " + right:               errAlgorithm,
	right + "\n" + wrong:                        errUnnamed,
	"SHA256 hash of other.raw:\n" + right:       errUnnamed,
	right + "  os.raw\n" + wrong + "  ./os.raw": errConflicting,
}

func TestFilesAsPeopleMakeThem(t *testing.T) {
	for name, content := range goodFiles {
		digest, err := parse([]byte(content), osRaw)
		assert.NoError(t, err, name)
		assert.Equal(t, "sha256:"+right, digest, name)
	}
	for content, want := range badFiles {
		_, err := parse([]byte(content), osRaw)
		assert.ErrorIs(t, err, want, content)
	}
}

func TestTheImageIsKnownByTheLastPartOfItsPath(t *testing.T) {
	for _, c := range []struct{ url, listed string }{
		{"/v1/os.raw?name=a/b.raw#c", "os.raw"},
		{"/my%20os%2B%C3%A9.raw", "my os+é.raw"},
		{"/my%20os%2B%C3%A9.raw", "my%20os%2B%C3%A9.raw"},
		{"/o/images%2Fos+k3s.raw?alt=media", "os+k3s.raw"},
	} {
		image, err := url.Parse("https://localhost" + c.url)
		require.NoError(t, err)
		digest, err := parse([]byte(wrong+"  b.raw\n"+right+"  "+c.listed), fileNames(image))
		assert.NoError(t, err, c)
		assert.Equal(t, "sha256:"+right, digest, c)
	}
}

func FuzzParse(f *testing.F) {
	for _, content := range goodFiles {
		f.Add([]byte(content))
	}
	for content := range badFiles {
		f.Add([]byte(content))
	}
	fixed := []error{errEmpty, errWebPage, errFormat, errNotListed, errInDirectory, errAlgorithm, errUnnamed, errConflicting}
	f.Fuzz(func(t *testing.T, content []byte) {
		digest, err := parse(content, osRaw)
		text := decode(content)
		if err != nil {
			require.Contains(t, fixed, err)
			require.Empty(t, digest)
		} else {
			require.Regexp(t, `^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`, digest)
			_, hex, _ := strings.Cut(digest, ":")
			require.Contains(t, strings.ToLower(text), hex)
		}

		// Nothing that follows can replace the digest that a file gives for the image.
		if first, err := parse([]byte(right+"  os.raw\n"+text), osRaw); err != nil {
			require.ErrorIs(t, err, errConflicting)
		} else {
			require.Equal(t, "sha256:"+right, first)
		}

		// The way in which a file is saved changes nothing.
		if !utf8.ValidString(text) {
			return
		}
		windows := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
		for _, saved := range []string{windows, inUTF16(binary.LittleEndian, windows), inUTF16(binary.BigEndian, windows)} {
			same, sameErr := parse([]byte(saved), osRaw)
			require.Equal(t, digest, same)
			require.Equal(t, err, sameErr)
		}
	})
}

func TestSHA512IsTakenUnlessThereIsSHA256(t *testing.T) {
	long := strings.Repeat("ab", 64)
	for content, want := range map[string]string{
		long:                        "sha512:" + long,
		"SHA512 (os.raw) = " + long: "sha512:" + long,
		"# MD5 HASH\n" + long[:32] + "  os.raw\n# SHA512 HASH\n" + long + "  os.raw": "sha512:" + long,
		long + "  os.raw\n" + right + "  os.raw":                                     "sha256:" + right,
		"BLAKE2b (os.raw) = " + long:                                                 "",
		long + "  os.raw\n" + strings.Repeat("cd", 64) + "  os.raw":                  "",
	} {
		digest, _ := parse([]byte(content), []string{"os.raw"})
		assert.Equal(t, want, digest, content)
	}
}
