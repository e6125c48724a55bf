#include "report/place.h"

#include "analysis/sites.h"
#include "analysis/wording.h"
#include "base/text.h"

#define WIDEST 24

/* Room is scarce, so a library's long file name may not push the user's source aside. */
size_t bb_place_widen(size_t width, const struct bb_profile *profile, bb_id frame)
{
    if (!bb_frame_is_users(profile, &profile->frames.items[frame]))
        return width;
    size_t its_width = bb_text_width(bb_say_place(profile, frame).text);
    return BB_CLAMP(its_width, width, WIDEST);
}

void bb_place_put(struct bb_screen *screen, size_t width, const struct bb_profile *profile,
                  bb_id frame)
{
    struct bb_phrase place = bb_say_place(profile, frame);
    const char *source = profile->frames.items[frame].source;
    if (!*source) {
        bb_screen_put(screen, frame ? NULL : BB_DIM, frame ? place.text : "no known place");
        return;
    }
    size_t its_width = bb_text_width(place.text);
    bb_screen_path(screen, NULL, BB_CLAMP(its_width, width, WIDEST), place.text);
    bb_screen_gap(screen, 2);
    bb_screen_put(screen, BB_DIM, source + strspn(source, " \t\f"));
}
