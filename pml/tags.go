package pml

// Tags fall into three ranges:
//
//	0 to MaxTag                        the user's
//	MinCollectiveTag to -1             a collective's, whose low DigestBits take no part in matching
//	-2*MaxTag-2 to MinCollectiveTag-1  the library's others, which match exactly
const (
	// DigestBits is the width of a digest, by which a rank tells that a peer is in another collective.
	// Were it matched, ranks that disagree would wait for ever.
	DigestBits = 15
	// MinCollectiveTag is the least tag that CollectiveTag returns.
	MinCollectiveTag = -1 << (8 + DigestBits)

	digestMask = 1<<DigestBits - 1
)

// CollectiveTag returns the tag for the messages of a collective. It keeps the low DigestBits of digest.
// Two such tags match if their sequences are equal, and the Status of a receive or a probe has the
// tag as it was sent.
func CollectiveTag(sequence uint8, digest uint16) int {
	return MinCollectiveTag | int(sequence)<<DigestBits | int(digest&digestMask)
}

// IsCollectiveTag reports whether CollectiveTag can return tag.
func IsCollectiveTag(tag int) bool { return uint(tag-MinCollectiveTag) < -MinCollectiveTag }

// Digest returns the digest of a tag that CollectiveTag has made.
func Digest(tag int) uint16 { return uint16(tag & digestMask) }
