// Preloaded, this is the V4L2 camera /dev/video77. It films ten numbered frames, and is then silent, or with UNPLUG set, gone.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { frames = 10, buffers = 32, buffer_bytes = 1 << 20 };
static int camera = -1, filmed, waits;
static struct v4l2_pix_format format;

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = va_arg(rest, int);
    va_end(rest);
    if (strcmp(path, "/dev/video77")) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    filmed = 0, waits = !(flags & O_NONBLOCK);
    format = (struct v4l2_pix_format){.width = 64, .height = 48, .pixelformat = V4L2_PIX_FMT_YUYV};
    camera = memfd_create("camera", 0);
    return ftruncate(camera, buffers * buffer_bytes) ? -1 : camera;
}

static int fail(int cause) { return errno = cause, -1; }

static int film(struct v4l2_buffer *buffer) {
    if (filmed == frames && getenv("UNPLUG")) return fail(ENODEV);
    while (filmed == frames && waits) pause();
    if (filmed == frames) return fail(EAGAIN);
    static unsigned char picture[buffer_bytes];
    buffer->index = filmed, buffer->bytesused = 2 * format.width * format.height;
    buffer->timestamp = (struct timeval){1000, filmed * 100000};
    for (unsigned i = 0; i < buffer->bytesused; i++) picture[i] = i % 2 ? 128 : 16 + 4 * filmed;
    return pwrite(camera, picture, buffer->bytesused, filmed++ * buffer_bytes) < 0 ? -1 : 0;
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (file != camera) return syscall(SYS_ioctl, file, request, argument);
    struct v4l2_buffer *buffer = argument;
    struct v4l2_pix_format *asked = &((struct v4l2_format *)argument)->fmt.pix;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP: ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING; return 0;
    case VIDIOC_S_FMT: format.width = asked->width, format.height = asked->height; // fall through
    case VIDIOC_G_FMT: *asked = format; return 0;
    case VIDIOC_G_PARM: ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 10}; return 0;
    case VIDIOC_REQBUFS: ((struct v4l2_requestbuffers *)argument)->count = buffers; return 0;
    case VIDIOC_QUERYBUF: buffer->length = buffer_bytes, buffer->m.offset = buffer->index * buffer_bytes; return 0;
    case VIDIOC_DQBUF: return film(buffer);
    case VIDIOC_G_INPUT: case VIDIOC_ENUMINPUT: case VIDIOC_QBUF: case VIDIOC_STREAMON: case VIDIOC_STREAMOFF: return 0;
    default: return fail(ENODATA);
    }
}
