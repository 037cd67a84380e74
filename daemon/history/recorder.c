#include "daemon/history/recorder.h"
