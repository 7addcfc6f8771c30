/* The kernel's name for this boot, for files that must not be trusted after a crash. */
#pragma once

/* NULL if it cannot be read. */
const char *sr_boot_id(void);
