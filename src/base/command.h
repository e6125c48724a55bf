/* Command lines as text. */
#pragma once

/* The words, up to a NULL, quoted as a shell needs them. The caller frees it. */
char *bb_command_text(char *const *words);
