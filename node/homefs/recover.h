/* Sends what a daemon that has ended left in its spool. */
#pragma once

int sr_recover(void);
