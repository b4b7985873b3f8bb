package logs

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// A compressed archive is a series of gzip members, which any gunzip reads as one. Each holds
// memberSize bytes, and has its own length in its header, so the end is read without the rest.
const (
	memberSize  = 1 << 20
	lengthField = "gp\x04\x00" // a subfield of RFC 1952's extra field, with 4 bytes of data
	lengthAt    = 12 + len(lengthField)
)

func compress(path string) error {
	source, err := openRegular(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := renameio.NewPendingFile(path+compressed, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(info.Mode().Perm()))
	if err != nil {
		return err
	}
	defer func() { _ = target.Cleanup() }() // Cleanup removes the temporary file only after a failure.

	var member bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	for left := info.Size(); left > 0; left -= memberSize {
		member.Reset()
		zipper.Reset(&member)
		zipper.Extra = []byte(lengthField + "....")
		if _, err := io.CopyN(zipper, source, min(left, memberSize)); err != nil {
			return err
		}
		zipper.Close() // Writing to a buffer cannot fail.
		binary.LittleEndian.PutUint32(member.Bytes()[lengthAt:], uint32(member.Len()))
		if _, err := member.WriteTo(target); err != nil {
			return err
		}
	}
	if err := target.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return os.Remove(path)
}

// membersOf returns a compressed archive as parts that are inflated when they are read.
// It stops at the first gzip member that compress did not write.
func membersOf(archive *os.File, cache *inflated) (parts []part) {
	header := make([]byte, lengthAt+4)
	trailer := make([]byte, 4)
	for offset := int64(0); ; {
		_, err := archive.ReadAt(header, offset)
		if err != nil || !bytes.HasSuffix(header[:lengthAt], []byte(lengthField)) {
			return parts
		}
		length := int64(binary.LittleEndian.Uint32(header[lengthAt:]))
		if _, err := archive.ReadAt(trailer, offset+length-4); err != nil || length < int64(len(header)) {
			return parts
		}
		parts = append(parts, part{
			&member{io.NewSectionReader(archive, offset, length), cache}, int64(binary.LittleEndian.Uint32(trailer)),
		})
		offset += length
	}
}

type member struct {
	packed *io.SectionReader
	cache  *inflated
}

// inflated caches the gzip member that a history has read last.
type inflated struct {
	of   *member
	data []byte
}

func (m *member) ReadAt(to []byte, offset int64) (int, error) {
	if m.cache.of != m {
		unzipper, err := gzip.NewReader(io.NewSectionReader(m.packed, 0, m.packed.Size()))
		if err != nil {
			return 0, err
		}
		data, err := io.ReadAll(io.LimitReader(unzipper, memberSize))
		if err != nil {
			return 0, err
		}
		*m.cache = inflated{m, data}
	}
	return bytes.NewReader(m.cache.data).ReadAt(to, offset)
}
