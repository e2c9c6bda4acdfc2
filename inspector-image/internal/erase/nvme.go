package erase

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"time"
	"unsafe"
)

// formatTimeout bounds a format, which reports no progress.
const formatTimeout = 10 * time.Minute

// From linux/nvme_ioctl.h and the NVMe base specification.
const (
	ioctlNamespaceID  = 0x4e40
	ioctlAdminCommand = 0xc0484e41

	opIdentify, opFormat                  = 0x06, 0x80
	identifyNamespace, identifyController = 0, 1
	identifySize                          = 4096

	// The offsets of fields in what the two kinds of Identify return.
	controllerOACS, controllerNN, controllerFNA   = 256, 516, 524
	namespaceFLBAS, namespaceDPS, namespaceDLFEAT = 26, 29, 33
)

// adminCommand is struct nvme_passthru_cmd.
type adminCommand struct {
	opcode    uint8
	_         [3]uint8
	namespace uint32
	_         [2]uint64
	data      uint64
	_         uint32
	dataSize  uint32
	dword10   uint32
	_         [5]uint32
	timeoutMS uint32
	_         uint32
}

// format is one kind of the command Format NVM.
type format struct {
	name    string
	dword10 uint32
}

// nvmeMethods sends its commands through the namespace's own device, since a controller's
// number need not be that of its disks. A drive that does not answer offers no format.
func (d blockDevice) nvmeMethods() (methods []method) {
	id, err := d.ioctl(ioctlNamespaceID, nil)
	if err != nil {
		return nil
	}
	controller, namespace := aligned(identifySize), aligned(identifySize)
	if d.admin(adminCommand{opcode: opIdentify, dword10: identifyController}, controller) != nil ||
		d.admin(adminCommand{opcode: opIdentify, namespace: uint32(id), dword10: identifyNamespace}, namespace) != nil {
		return nil
	}
	for _, f := range safeFormats(controller, namespace) {
		command := adminCommand{opcode: opFormat, namespace: uint32(id), dword10: f.dword10, timeoutMS: uint32(formatTimeout.Milliseconds())}
		methods = append(methods, formatting(f.name, func() error { return d.admin(command, nil) }))
	}
	return methods
}

// safeFormats returns the formats that erase this namespace and no other, and keep its layout.
func safeFormats(controller, namespace []byte) (formats []format) {
	const (
		supportsFormat                = 1 << 1
		coversAll, supportsCrypto     = 1<<0 | 1<<1, 1 << 2
		readsZeroes, readsOnes        = 1, 2
		userDataErase, cryptoKeyErase = 1 << 9, 2 << 9
	)
	attributes, emptyReads := controller[controllerFNA], namespace[namespaceDLFEAT]&7
	switch {
	case controller[controllerOACS]&supportsFormat == 0:
		return nil
	case attributes&coversAll != 0 && binary.LittleEndian.Uint32(controller[controllerNN:]) != 1:
		return nil
	case emptyReads != readsZeroes && emptyReads != readsOnes:
		// A format takes the mark. After a power cut, noise would pass for someone's data.
		return nil
	}
	size, protection := uint32(namespace[namespaceFLBAS]), uint32(namespace[namespaceDPS])
	layout := size&0x1f | protection&0xf<<5 | size>>5&3<<12
	if attributes&supportsCrypto != 0 {
		formats = append(formats, format{"NVMe crypto erase", layout | cryptoKeyErase})
	}
	return append(formats, format{"NVMe user-data erase", layout | userDataErase})
}

func (d blockDevice) admin(command adminCommand, data []byte) error {
	if len(data) > 0 {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&data[0])
		command.data, command.dataSize = uint64(uintptr(unsafe.Pointer(&data[0]))), uint32(len(data))
	}
	status, err := d.ioctl(ioctlAdminCommand, unsafe.Pointer(&command))
	if status != 0 {
		return fmt.Errorf("the drive answered with status %#x", status)
	}
	return err
}
