// Decodes a file's or a camera's first stream on one thread, and prints a line for each frame. It costs less than
// the ffmpeg program, which passes every frame between threads.
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <unistd.h>

int main(int count, char **arguments) {
	AVFormatContext *file = NULL;
	AVDictionary *options = NULL;
	av_dict_set(&options, "rtsp_transport", "tcp", 0);
	if (count != 2 || avformat_open_input(&file, arguments[1], NULL, &options) < 0 || file->nb_streams == 0) {
		fputs("usage: decode VIDEO.mp4|RTSP-URL\n", stderr);
		return 2;
	}
	const AVCodecParameters *parameters = file->streams[0]->codecpar;
	AVCodecContext *decoder = avcodec_alloc_context3(avcodec_find_decoder(parameters->codec_id));
	int status = avcodec_parameters_to_context(decoder, parameters);
	decoder->thread_count = 1;
	if (status >= 0) status = avcodec_open2(decoder, NULL, NULL);

	AVPacket *packet = av_packet_alloc();
	AVFrame *frame = av_frame_alloc();
	while (status >= 0 && (status = av_read_frame(file, packet)) >= 0) {
		status = avcodec_send_packet(decoder, packet);
		av_packet_unref(packet);
		while (avcodec_receive_frame(decoder, frame) >= 0)
			if (write(STDOUT_FILENO, "0\n", 2) < 0) return 1;
	}
	if (status != AVERROR_EOF) fprintf(stderr, "%s: %s\n", arguments[1], av_err2str(status));
	return status != AVERROR_EOF;
}
