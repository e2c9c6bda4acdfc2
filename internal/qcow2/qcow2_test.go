package qcow2

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

// sample has text, noise that does not compress and holes, and ends within a cluster.
func sample() []byte {
	raw := make([]byte, 5*mib+512)
	copy(raw, bytes.Repeat([]byte("some text "), 30_000))
	_, _ = rand.Read(raw[2*mib : 2*mib+200_000])
	copy(raw[len(raw)-3:], "end")
	return raw
}

// made returns the file "image" once QEMU's tools have run in a directory that holds raw as "raw".
func made(t testing.TB, raw []byte, script string) []byte {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "raw"), raw, 0o600))
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	file, err := os.ReadFile(filepath.Join(dir, "image"))
	require.NoError(t, err)
	return file
}

const fromRaw = "qemu-img convert -f raw -O qcow2 raw image "

func assertHolds(t *testing.T, file, raw []byte) {
	t.Helper()
	for _, spare := range []int{0, 200_000, 3 * mib, 8 * mib} {
		disk, err := Open(t.Context(), file, bytes.Repeat([]byte{0xff}, spare))
		require.NoError(t, err)
		got := bytes.Repeat([]byte{0xff}, len(raw)+1)
		const step = 100_003
		for at := 0; at < len(raw); at += step {
			_, err = disk.ReadAt(got[at:min(at+step, len(got))], int64(at))
		}
		assert.ErrorIs(t, err, io.EOF)
		assert.True(t, bytes.Equal(raw, got[:len(raw)]), "the disk differs, with %d bytes to spare", spare)
	}
}

func TestAKeptClusterIsNotUnpackedAgain(t *testing.T) {
	raw := sample()
	file := made(t, raw, fromRaw+"-c")
	disk, err := Open(t.Context(), file, make([]byte, mib))
	require.NoError(t, err)
	_, _, entry := layout(file)
	file[uint32(entry)] = 0xff // The first cluster no longer unpacks.
	got := make([]byte, 512)
	_, err = disk.ReadAt(got, 0)
	require.NoError(t, err)
	assert.Equal(t, raw[:512], got)
}

func TestWhatQEMUWritesIsReadBack(t *testing.T) {
	raw := sample()
	for _, options := range []string{
		"", "-c", "-c -o compat=0.10", "-c -o cluster_size=512", "-c -o cluster_size=2M", "-o preallocation=metadata,lazy_refcounts=on",
		"-c -o compression_type=zstd", "-c -o compression_type=zstd,cluster_size=2M", "-c -o compression_type=zstd,cluster_size=512",
	} {
		t.Run(options, func(t *testing.T) { assertHolds(t, made(t, raw, fromRaw+options), raw) })
	}
}

func TestZeroedClustersAndSnapshotsShowNoEarlierData(t *testing.T) {
	raw := sample()
	file := made(t, raw, fromRaw+"; qemu-io -c 'write -z 64k 64k' image; qemu-img snapshot -c old image; qemu-io -c 'write -P 7 0 512' image")
	clear(raw[64<<10 : 128<<10])
	copy(raw, bytes.Repeat([]byte{7}, 512))
	assertHolds(t, file, raw)
}

func TestFilesThatNeedMoreAreRefusedByName(t *testing.T) {
	for want, script := range map[string]string{
		"needs a backing file": "qemu-img create -f qcow2 -b raw -F raw image",
		"is encrypted":         "qemu-img create -f qcow2 --object secret,id=key,data=x -o encrypt.format=aes,encrypt.key-secret=key image 1M",
		"in an external file":  "qemu-img create -f qcow2 -o data_file=data image 1M",
		"has subclusters":      "qemu-img create -f qcow2 -o extended_l2=on image 1M",
		"has version 1":        "qemu-img create -f qcow image 1M; truncate -s 1k image",
	} {
		_, err := Open(t.Context(), made(t, make([]byte, mib), script), nil)
		assert.ErrorContains(t, err, want)
	}
}

// layout returns the offsets of a file's L1 table and first L2 table, and that table's first entry.
func layout(file []byte) (l1, l2, entry uint64) {
	l1 = order.Uint64(file[40:])
	l2 = order.Uint64(file[l1:]) & offsetMask
	return l1, l2, order.Uint64(file[l2:])
}

func TestDamagedFilesAreRefusedInLittleMemory(t *testing.T) {
	good := made(t, sample(), fromRaw+"-c")
	l1, l2, entry := layout(good)
	fill := func(table []byte, value uint64) {
		for i := 0; i < len(table); i += entrySize {
			order.PutUint64(table[i:], value)
		}
	}
	grow := func(file []byte, tables uint32) {
		order.PutUint64(file[24:], uint64(tables)*512*mib)
		order.PutUint32(file[36:], tables)
	}
	for want, damage := range map[string]func(file []byte){
		"marked it as corrupt":              func(f []byte) { f[79] |= featureCorrupt },
		"unknown feature":                   func(f []byte) { f[72] = 1 },
		"clusters are not of":               func(f []byte) { f[23] = 40 },
		"L1 table is larger than 32 MiB":    func(f []byte) { f[36] = 0xff },
		"L1 table does not suit":            func(f []byte) { f[24] = 1 },
		"the L1 table lies beyond":          func(f []byte) { grow(f, maxL1Size/entrySize) },
		"an L2 table lies beyond":           func(f []byte) { f[l1+2] = 1 },
		"an L2 table is misplaced":          func(f []byte) { order.PutUint64(f[l1:], l2+512) },
		"a cluster lies beyond":             func(f []byte) { f[l2+3] = 1 },
		"at byte 0 of its disk does not":    func(f []byte) { f[uint32(entry)] = 0xff },
		"L2 tables are larger than the":     func(f []byte) { grow(f, 8192); fill(f[l1:][:64<<10], l2) },
		"unpacks to more than 100 times it": func(f []byte) { grow(f, 1); fill(f[l2:][:64<<10], entry) },
	} {
		file := slices.Clone(good)
		damage(file)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Open(t.Context(), file, nil)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*mib), want)
	}
	for _, size := range []int{4, 200, len(good) - 600} {
		_, err := Open(t.Context(), good[:size], nil)
		assert.ErrorContains(t, err, "is damaged", "cut to %d bytes", size)
	}
}

func TestAClusterIsNotUnpackedBeyondItsSize(t *testing.T) {
	raw := sample()
	file := made(t, raw, fromRaw+"-c")
	_, l2, _ := layout(file)
	const mostSectors = 0xff << 54
	order.PutUint64(file[l2:], flagCompressed|mostSectors|uint64(len(file)))
	packed := bytes.NewBuffer(file)
	bomb, err := flate.NewWriter(packed, flate.BestSpeed)
	require.NoError(t, err)
	_, err = bomb.Write(make([]byte, 16*mib))
	require.NoError(t, err)
	require.NoError(t, bomb.Close())

	clear(raw[:64<<10])
	assertHolds(t, packed.Bytes(), raw)
}

func FuzzAFileThatOpensCanBeRead(f *testing.F) {
	raw := bytes.Repeat([]byte("text"), 512)
	for _, options := range []string{"", ",compression_type=zstd -c", " -c"} {
		f.Add(made(f, raw, fromRaw+"-o cluster_size=512"+options))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if disk, err := Open(t.Context(), file, make([]byte, 1024)); err == nil {
			_, err = io.Copy(io.Discard, io.NewSectionReader(disk, 0, mib))
			require.NoError(t, err)
		}
	})
}
