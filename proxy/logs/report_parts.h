/* The files of page/, which embed.sh builds into the program. */
#pragma once

#include "base/slice.h"

extern const struct slice report_html, report_css, data_js, filter_js, elements_js, draw_js;
