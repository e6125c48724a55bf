#include "base/command.h"

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

static void write_word(FILE *out, const char *word)
{
    if (*word && !strpbrk(word, " \t\n\r!\"#$&'()*;<>?[\\]^`{|}~")) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", out);
        fputc(*word, out);
    }
    fputc('\'', out);
}

char *bb_command_text(char *const *words)
{
    char *text = NULL;
    size_t size;
    FILE *out = bb_allocated(open_memstream(&text, &size));
    for (size_t i = 0; words[i]; i++) {
        if (i > 0)
            fputc(' ', out);
        write_word(out, words[i]);
    }
    fclose(out);
    return bb_allocated(text);
}
