/* Putting questions to a person. */
#pragma once

#include "cli/questions.h"

/* Ask one question, and take a line for the answer. False at the end of the input. */
bool prompt_for_line(const char *state, const struct question *question);

/* Ask each question as it comes, until the input ends. `from` is as in a question_list. */
void prompt_by_lines(const char *state, const char *from);

/* Ask the questions that are open, and take one key for each. Standard input is a terminal. */
void prompt_by_keys(const char *state, const char *from);
