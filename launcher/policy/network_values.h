/* The parsers of --proxy and --publish, for the table in options.c. */
#pragma once

#include "policy/values.h"

value_parser values_proxy;
value_parser values_publish;
