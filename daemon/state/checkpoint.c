#include "daemon/state/checkpoint.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/error.h"

#include <endian.h>
#include <inttypes.h>

#define MAGIC "pmudsave"

static const char *const file_names[] = { "state-0", "state-1" };

/* The numbers in both headers are little-endian. */
struct file_header {
	char magic[8];
	uint64_t version;
	uint64_t sequence;
};

struct record_header {
	uint64_t length;
	uint64_t checksum;
};

/* FNV-1a, taken eight bytes at a time. */
static uint64_t checksum(const char *bytes, size_t length)
{
	uint64_t sum = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < length; i += 8) {
		uint64_t word = 0;

		memcpy(&word, bytes + i, MIN(length - i, 8));
		sum = (sum ^ le64toh(word)) * UINT64_C(0x100000001b3);
	}
	return sum;
}

void checkpoint_image_deinit(struct checkpoint_image *image)
{
	free(image->bytes);
	free(image->records);
	*image = (struct checkpoint_image){};
}

static int split_records(struct checkpoint_image *image, size_t size, struct pmud_error *error)
{
	struct record_header header;

	for (size_t offset = sizeof(struct file_header); size - offset >= sizeof(header);) {
		memcpy(&header, image->bytes + offset, sizeof(header));
		offset += sizeof(header);

		const uint64_t length = le64toh(header.length);
		const char *bytes = image->bytes + offset;

		if (length > size - offset)
			break;
		if (checksum(bytes, length) != le64toh(header.checksum))
			return error_set(error, -EBADMSG, "it is damaged after byte %zu", offset);

		struct deserializer *record = ARRAY_APPEND(image->records, image->count);

		if (!record)
			return -ENOMEM;
		*record = (struct deserializer){ (const uint8_t *)bytes,
			                         (const uint8_t *)bytes + length, false };
		offset += length;
	}
	return image->count > 0 ? 0 : error_set(error, -EBADMSG, "it is cut short");
}

/* An empty file gives an empty image. */
static int read_image(const struct saved_file *file, struct checkpoint_image *image,
                      uint64_t *ret_sequence, struct pmud_error *error)
{
	struct file_header header = {};
	size_t size = 0;
	const int r = saved_file_read(file, &image->bytes, &size);

	if (r < 0 || size == 0)
		return r;

	memcpy(&header, image->bytes, MIN(size, sizeof(header)));
	if (size < sizeof(header) || memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 ||
	    header.version == 0)
		return error_set(error, -EBADMSG, "it is damaged at its start");
	if (le64toh(header.version) > CHECKPOINT_VERSION)
		return error_set(error, -EPROTO,
		                 "it is from a newer pmud, in format %" PRIu64
		                 " where this one knows %d",
		                 le64toh(header.version), CHECKPOINT_VERSION);
	*ret_sequence = le64toh(header.sequence);
	return split_records(image, size, error);
}

/* Both files hold something only if the daemon died while it went from one to the other. */
static int read_newest(struct checkpoint *checkpoint, struct checkpoint_image *ret,
                       struct pmud_error *error)
{
	struct pmud_error damage = {};

	for (size_t i = 0; i < ARRAY_SIZE(checkpoint->files); i++) {
		_cleanup_(checkpoint_image_deinit) struct checkpoint_image image = {};
		uint64_t sequence = 0;
		const int r = read_image(&checkpoint->files[i], &image, &sequence, &damage);

		/* This makes startup fail, which leaves the state for the next daemon to read. */
		if (r < 0 && r != -EBADMSG && r != -EPROTO)
			return error_set(error, r, "cannot read the saved state: %s", strerror(-r));
		if (r < 0 || image.count == 0 ||
		    (ret->count > 0 && sequence < checkpoint->sequence))
			continue;

		const struct checkpoint_image older = *ret;

		*ret = image;
		image = older;
		checkpoint->current = i;
		checkpoint->sequence = sequence;
	}
	if (ret->count == 0 && damage.message[0] != '\0')
		log_with(LOG_WARNING, &(struct log_fields){ .message_id = LOG_ID_STATE_DROPPED },
		         "dropping the saved state, because %s; all totals begin again",
		         damage.message);
	return 0;
}

int checkpoint_init(struct checkpoint *checkpoint, struct fd_store *store,
                    struct checkpoint_image *ret, struct pmud_error *error)
{
	*checkpoint = CHECKPOINT_EMPTY;
	if (!fd_store_keeps_state(store))
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(checkpoint->files); i++) {
		const int r = saved_file_open(&checkpoint->files[i], store, file_names[i]);

		if (r == -EPERM && store->pins)
			return error_set(
				error, r,
				"--pin: pmud may not make or pin BPF maps; give it CAP_BPF, "
				"and allow bpf() in its seccomp filter");
		if (r < 0)
			return error_set(error, r, "cannot open a file for the saved state: %s",
			                 strerror(-r));
	}
	return read_newest(checkpoint, ret, error);
}

void checkpoint_deinit(struct checkpoint *checkpoint)
{
	saved_file_deinit(&checkpoint->files[0]);
	saved_file_deinit(&checkpoint->files[1]);
}

/* Returns the file's new size. file_header may be NULL. */
static ssize_t write_record(struct saved_file *file, size_t offset, struct file_header *file_header,
                            const struct buffer *record)
{
	struct record_header header = { htole64(record->length),
		                        htole64(checksum(record->data, record->length)) };
	const struct iovec parts[] = {
		{ file_header, file_header ? sizeof(*file_header) : 0 },
		{ &header, sizeof(header) },
		{ record->data, record->length },
	};
	const size_t length = parts[0].iov_len + parts[1].iov_len + parts[2].iov_len;

	if (record->failed)
		return -ENOMEM;

	int r = saved_file_truncate(file, offset);

	if (r >= 0)
		r = saved_file_write(file, offset, parts, ARRAY_SIZE(parts));
	return r < 0 ? r : (ssize_t)(offset + length);
}

int checkpoint_write(struct checkpoint *checkpoint, const struct buffer *record)
{
	struct file_header header = { MAGIC, htole64(CHECKPOINT_VERSION),
		                      htole64(checkpoint->sequence + 1) };
	const size_t next = !checkpoint->current;
	const ssize_t size = write_record(&checkpoint->files[next], 0, &header, record);

	if (size < 0)
		return (int)size;
	checkpoint->current = next;
	checkpoint->sequence++;
	checkpoint->size = checkpoint->base_size = (size_t)size;
	return saved_file_truncate(&checkpoint->files[!next], 0);
}

int checkpoint_append(struct checkpoint *checkpoint, const struct buffer *record)
{
	if (checkpoint->size == 0)
		return -ENODATA;

	const ssize_t size = write_record(&checkpoint->files[checkpoint->current], checkpoint->size,
	                                  NULL, record);

	if (size < 0)
		return (int)size;
	checkpoint->size = (size_t)size;
	return 0;
}
