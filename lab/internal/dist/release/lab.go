package release

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundle"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/version"
)

// WriteLab puts a tarball of the lab and its checksum into root, and returns the
// tarball's path. It runs at the top of the checkout.
func WriteLab(ctx context.Context, root string, name Name, bin tools.Dir, in Inputs) (string, error) {
	return writeLab(ctx, root, name, bin, in, linkB7lab)
}

func writeLab(ctx context.Context, root string, name Name, bin tools.Dir, in Inputs, link func(context.Context, Name, string) error) (string, error) {
	all, err := bundle.Collect(bin)
	if err != nil {
		return "", err
	}
	text, err := labNotices(all, bin, in)
	if err != nil {
		return "", err
	}
	all[tools.Plugin] = bundle.File{Source: filepath.Join(in.Plugins, labPlatform.file())}
	if root, err = filepath.Abs(root); err != nil {
		return "", err
	}
	top := "b7lab-" + name.version + "-linux-amd64"
	tarball := filepath.Join(root, top+".tar.gz")
	err = stage(root, func(scratch string) error {
		all[tools.B7lab] = bundle.File{Source: filepath.Join(scratch, tools.B7lab)}
		if err := link(ctx, name, all[tools.B7lab].Source); err != nil {
			return err
		}
		modules, err := moduleNotices(ctx, all)
		if err != nil {
			return err
		}
		all["NOTICES.txt"] = bundle.File{Content: append(text, modules...)}
		return publishTarball(scratch, tarball, func(out io.Writer) error { return all.Pack(ctx, out, top) })
	})
	if err != nil {
		return "", fmt.Errorf("cannot write the lab's tarball; see that %s is yours and has room: %w", root, err)
	}
	return tarball, nil
}

// linkB7lab makes a b7lab that knows its version. The checkout's stays as it is.
func linkB7lab(ctx context.Context, name Name, path string) error {
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w "+version.LinkFlag(name.version), "-o", path, "./lab/cmd/b7lab")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building b7lab: %w\n%s", err, out)
	}
	return nil
}

func publishTarball(scratch, tarball string, pack func(io.Writer) error) error {
	const checksum = ".sha256"
	staged := filepath.Join(scratch, filepath.Base(tarball))
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 1<<20)
	if err := errors.Join(pack(out), out.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := writeDurably(staged+checksum, fmt.Appendf(nil, "%x  %s\n", sum.Sum(nil), filepath.Base(tarball))); err != nil {
		return err
	}
	if err := os.Rename(staged, tarball); err != nil {
		return err
	}
	return os.Rename(staged+checksum, tarball+checksum)
}
