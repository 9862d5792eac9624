// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints how many threads OpenMP starts when a program does not say. */

#include <stdio.h>

int main(void)
{
	int threads = 0;

#pragma omp parallel reduction(+ : threads)
	threads++;
	printf("%d\n", threads);
	return 0;
}
