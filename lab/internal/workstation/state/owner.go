package state

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Owner is the user who started a lab.
type Owner struct {
	UID, GID int
	Groups   []int
}

// Me returns the user of this process.
func Me() (Owner, error) {
	groups, err := os.Getgroups()
	return Owner{UID: os.Getuid(), GID: os.Getgid(), Groups: groups}, err
}

// Give changes the ownership of a file, or of a directory and its content, to the
// owner. It does not follow symbolic links.
func (o Owner) Give(path string) error {
	return filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, o.UID, o.GID)
	})
}

// Credential makes a process run as the owner.
func (o Owner) Credential() *syscall.Credential {
	credential := &syscall.Credential{Uid: uint32(o.UID), Gid: uint32(o.GID)}
	for _, group := range o.Groups {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	return credential
}
