/* The HTML page's text before and after its JSON data. page/embed.sh generates both. */
#pragma once

extern const char page_before_data[];
extern const char page_after_data[];
