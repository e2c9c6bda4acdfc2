// Package image builds the kernel and ramdisk that a host boots to be inspected
// and deployed, and the ISO that holds both.
package image

import (
	"context"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/initramfs"
)

// Build returns a directory in cacheDir that holds vmlinuz, initrd.img and inspector.iso,
// with the inspector program at initBinary as the ramdisk's /init. It needs no root, and
// uses the network only to download Debian's kernel and boot loaders the first time. The
// image is small and quick, and drives only virtio devices.
func Build(ctx context.Context, cacheDir, initBinary string) (dir string, err error) {
	recipe, err := slimRecipe(ctx, cache.Dir(cacheDir), initBinary)
	if err != nil {
		return "", err
	}
	return build(ctx, cache.Dir(cacheDir), "inspector", recipe)
}

// BuildFull is Build for real servers: Debian's generic kernel, with its storage
// and wired network drivers and their firmware.
func BuildFull(ctx context.Context, cacheDir, initBinary string) (dir string, err error) {
	recipe, err := fullRecipe(ctx, cache.Dir(cacheDir), initBinary)
	if err != nil {
		return "", err
	}
	return build(ctx, cache.Dir(cacheDir), "inspector-full", recipe)
}

func build(ctx context.Context, c cache.Dir, name string, recipe initramfs.Recipe) (dir string, err error) {
	loaders, err := debian.FetchLoaders(ctx, c)
	if err != nil {
		return "", err
	}
	key := recipe.Key(name, isoFormat, grubConfig, isolinuxConfig)
	key.Files = append(key.Files, loaders.Shim(), loaders.CDGRUB())
	return c.Get(ctx, key, func(dir string) error { return write(ctx, recipe, loaders, dir) })
}

func write(ctx context.Context, recipe initramfs.Recipe, loaders debian.Loaders, dir string) error {
	if err := recipe.Write(dir); err != nil {
		return err
	}
	return writeISO(ctx, loaders, dir)
}

// Write puts the files of Build, or of BuildFull, into an existing directory. The cache
// keeps only the downloads, so it does not grow with each new program.
func Write(ctx context.Context, cacheDir, initBinary, dir string, full bool) error {
	choose := slimRecipe
	if full {
		choose = fullRecipe
	}
	recipe, err := choose(ctx, cache.Dir(cacheDir), initBinary)
	if err != nil {
		return err
	}
	loaders, err := debian.FetchLoaders(ctx, cache.Dir(cacheDir))
	if err != nil {
		return err
	}
	return write(ctx, recipe, loaders, dir)
}

func slimRecipe(ctx context.Context, c cache.Dir, initBinary string) (initramfs.Recipe, error) {
	kernel, err := debian.FetchKernel(ctx, c, debian.Bookworm, debian.CloudKernel)
	return initramfs.Recipe{Kernel: kernel, Init: initBinary, Modules: slimModules}, err
}

func fullRecipe(ctx context.Context, c cache.Dir, initBinary string) (recipe initramfs.Recipe, err error) {
	recipe.Init = initBinary
	if recipe.Kernel, err = debian.FetchKernel(ctx, c, debian.Bookworm, debian.GenericKernel); err != nil {
		return recipe, err
	}
	if recipe.Firmware, err = debian.Firmware(ctx, c, debian.Bookworm, firmwarePackages...); err != nil {
		return recipe, err
	}
	recipe.Modules, err = fullModules(recipe.Kernel)
	return recipe, err
}
