#include "sfft/options.h"

#include "runtime/strides.h"

#include <string.h>

static const char *parse_band(const ar_field *field, const char *text, void *options) {
    return ar_read_numbers(text, ':', ar_member(field, options), 2) == 2
               ? NULL
               : "two frequencies, as in 45:55";
}

/* These two take the place of what the file says. */
static const char *parse_rate(const ar_field *field, const char *text, void *options) {
    ((ar_sfft_request *)options)->has_rate = true;
    return AR_POSITIVE.parse(field, text, options);
}

static const char *parse_center(const ar_field *field, const char *text, void *options) {
    ((ar_sfft_request *)options)->has_center = true;
    return AR_NUMBER.parse(field, text, options);
}

static const char *parse_window(const ar_field *field, const char *text, void *options) {
    static const char kaiser[] = "kaiser:";
    anyrank_sfft_options *o = options;
    const int number = ar_find_choice("none|hann|hamming|blackmanharris|flattop", text);
    o->window = number < 0 ? ANYRANK_WINDOW_KAISER : (anyrank_window)number;
    return number >= 0 || (strncmp(text, kaiser, strlen(kaiser)) == 0 &&
                           ar_read_numbers(text + strlen(kaiser), ',', &o->kaiser_beta, 1))
               ? NULL
               : field->form;
}

static const char *parse_channels(const ar_field *field, const char *text, void *options) {
    ar_sfft_request *r = options;
    r->options.channels = true;
    const char *wanted = AR_TEXT_LIST.parse(field, text, options);
    if (strcmp(text, "all") == 0) r->channels = NULL;
    return wanted;
}

static const ar_syntax WINDOW = {ANYRANK_NUMBERS, .parse = parse_window, .separator = ':'},
                       CHANNELS = {ANYRANK_TEXTS, .parse = parse_channels, .separator = ','},
                       BAND = {ANYRANK_NUMBERS, .parse = parse_band, .separator = ':'},
                       RATE = {ANYRANK_NUMBER, .parse = parse_rate},
                       CENTER = {ANYRANK_NUMBER, .parse = parse_center};

static const char METHODS[] = "auto|sparse|dense";

#define MEMBER(name) AR_MEMBER(anyrank_sfft_options, name)
#define REQUEST(name) AR_REQUEST(ar_sfft_request, name)

const ar_options_type AR_SFFT_OPTIONS = {
    &(const anyrank_sfft_options)ANYRANK_SFFT_OPTIONS,
    (const ar_field[]){
        {REQUEST(signal), AR_MAIN_INPUT("signal")},
        {MEMBER(count), AR_OPTION("count", AR_POSITIVE_WHOLE, "K", "number of coefficients"),
         .letter = 'k', .as_keyword = "k"},
        {MEMBER(method),
         AR_OPTION("method", AR_CHOICE, METHODS, "sparse never falls back to a dense FFT")},
        {MEMBER(skip_verify),
         AR_OPTION("no_verify", AR_FLAG, NULL, "read only a sample of the signal")},
        {MEMBER(rate), AR_OPTION("rate", RATE, "HZ", "sample rate (default: the file's, or 1)")},
        {MEMBER(center), AR_OPTION("center", CENTER, "HZ",
                                   "add this to the frequencies (default: the file's, or 0)")},
        {MEMBER(remove_mean), AR_OPTION("remove_mean", AR_FLAG, NULL, "subtract the mean first")},
        {MEMBER(detrend), AR_OPTION("detrend", AR_FLAG, NULL, "subtract a straight line first")},
        {MEMBER(window),
         AR_OPTION("window", WINDOW, "none|hann|hamming|blackmanharris|flattop|kaiser:BETA",
                   "multiply by a window first")},
        {MEMBER(band), AR_OPTION("band", BAND, "LO:HI", "keep these frequencies only")},
        {MEMBER(peaks),
         AR_OPTION("peaks", AR_FLAG, NULL, "give tones: local maxima, interpolated between bins")},
        {MEMBER(min_separation),
         AR_OPTION("min_separation", AR_POSITIVE, "HZ", "pass over a peak this near a larger one")},
        {MEMBER(frame),
         AR_OPTION("frame", AR_POSITIVE_WHOLE, "N", "transform each whole frame of N samples")},
        {MEMBER(hop), AR_OPTION("hop", AR_POSITIVE_WHOLE, "H",
                                "samples from one frame to the next (default N)")},
        {MEMBER(average),
         AR_OPTION("average", AR_FLAG, NULL, "give Welch's spectrum: the frames' mean power")},
        {MEMBER(spectrogram),
         AR_OPTION("spectrogram", AR_FLAG, NULL, "also give each frame's power spectral density")},
        {REQUEST(channels), AR_OPTION("channels", CHANNELS, "all|LIST",
                                      "take each of these columns or channels as a signal")},
        {REQUEST(time_column), AR_OPTION("time_column", AR_TEXT, "C",
                                         "take the rate from these seconds or ISO 8601 times")},
        {REQUEST(interpolate), AR_OPTION("missing", AR_CHOICE, "refuse|interpolate",
                                         "what to do with empty cells and missing steps")},
        {REQUEST(iq),
         AR_OPTION("iq", AR_TEXT_LIST, "A,B", "join two columns or channels as a complex signal")},
        {MEMBER(seed)},
        {MEMBER(kaiser_beta)},
        {MEMBER(channels)},
        {MEMBER(strides), AR_OPTION("strides", AR_STRIDES, NULL, NULL), .agreement = AR_MAY_DIFFER},
        {"keep_missing", .option = "--missing interpolate", .as_keyword = "missing interpolate"},
        {0}}};

#define AT(member, sort) .offset = offsetof(ar_sfft_answer, member), .kind = ANYRANK_##sort
#define RESULT(member, sort) #member, AT(result.member, sort)

const ar_result_type AR_SFFT_RESULTS = {
    sizeof(anyrank_sfft_result),
    (const ar_result_field[]){{RESULT(method, CHOICE), METHODS},
                              {RESULT(found, INTEGER)},
                              {RESULT(verified, FLAG)},
                              {RESULT(unexplained, NUMBER)},
                              {RESULT(samples, INTEGER)},
                              {RESULT(standard_error, NUMBER)},
                              {"rate", AT(rate, NUMBER)},
                              {"center", AT(center, NUMBER)},
                              {RESULT(bins, ARRAY), .listed = true},
                              {RESULT(values, ARRAY)},
                              {RESULT(frequencies, ARRAY), .listed = true},
                              {RESULT(amplitudes, ARRAY), .listed = true},
                              {RESULT(phases, ARRAY), .listed = true},
                              {RESULT(times, ARRAY), .optional = true},
                              {RESULT(psd, ARRAY), .optional = true},
                              {RESULT(psd_frequencies, ARRAY), .optional = true},
                              {RESULT(spectrogram, ARRAY), .optional = true},
                              {"columns", .kind = ANYRANK_TEXTS, .optional = true},
                              {RESULT(bin_set, ARRAY), .digested = true, .hidden = true},
                              {0}}};
